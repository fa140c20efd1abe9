"""One reader for each input format. Each turns a file into a stream of tables."""
