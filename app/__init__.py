"""The service: its settings, its stores, one module for each noun, the HTTP API and the command line."""
