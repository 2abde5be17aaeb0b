"""Ledgers an agent's memory writes and verifies its reads."""
