"""Says which listed concepts a picture shows, and where. It draws nothing."""
