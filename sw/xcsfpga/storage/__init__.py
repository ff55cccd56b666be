"""Files on disk: guarded writing, versioned documents, the cache and external tools."""
