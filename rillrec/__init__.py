"""A streaming recommender: events in through Kafka or HTTP, fresh lists out."""
