"""A registry's database and files: the schema, its two back ends, exports, backups and erasure."""
