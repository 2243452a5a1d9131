"""A whole fleet on this host, in network namespaces with no route out."""
