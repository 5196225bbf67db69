"""Passes that call an outside service.

conversation  takes one record through prepare, call and settle, and resumes it after a crash
calls         makes several conversations' calls at once, in threads
lanes         keeps records with the same parent from having calls at the same time
"""
