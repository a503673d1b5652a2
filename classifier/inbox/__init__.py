"""The inbox: suggestions and complaints, clustered into groups and themes."""
