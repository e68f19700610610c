"""The clients, which operate jobs and read their history without the job code."""
