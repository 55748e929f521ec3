"""Runs hosts on real brokers through faults, and has the checker judge what happened."""
