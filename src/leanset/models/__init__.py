"""The models that judge a subset."""
