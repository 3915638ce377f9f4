"""Snapshots of folders, kept as git objects in a store of Bosal's own.

Objects are hashed and packed here, so that a snapshot starts no process and nothing of the user's git set-up can touch
their bytes. Git reads them back, matches ignore rules, merges text and collects garbage.
"""
