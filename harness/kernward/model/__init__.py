"""Internal: the immutable data that every stage shares. Nothing here touches a device."""
