# `sqlc generate`, in this folder, writes the package store.
version: "2"
sql:
  - engine: postgresql
    schema: schema.sql
    queries: queries.sql
    gen:
      go:
        package: store
        out: store
        sql_package: pgx/v5
        emit_empty_slices: true
        emit_json_tags: true
        omit_unused_structs: true
