"""Grafana's provisioning files, and the source of its dashboard."""
