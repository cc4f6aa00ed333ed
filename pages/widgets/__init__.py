"""The pieces of the pages: a folder for each page, and `shared` for what several of them use.

A page's folder imports only from itself, from `shared` and from `core`.
"""
