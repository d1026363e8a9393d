"""Rules that a model judges. The host makes every call, so no key or URL is seen here."""
