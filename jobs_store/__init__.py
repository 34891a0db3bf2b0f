"""The server's state: settings, tables, the changes of a job's state, and stored files."""
