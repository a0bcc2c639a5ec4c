"""The Faust app: events to facts, facts to views, lists to the topic."""
