"""Sending and receiving bytes: Apache Kafka, or a Redis Stream."""
