"""The HTTP API. Routes parse a request, call the service and format the reply."""
