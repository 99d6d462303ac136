"""The bundled extensions. Of apiplane, they use only its top-level names: the public SDK."""
