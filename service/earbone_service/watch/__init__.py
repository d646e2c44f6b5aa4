"""`earbone watch`: many live sites in one process, with stored results, alerts and a dashboard."""
