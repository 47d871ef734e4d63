-- The search function stays as it is, since it does all that the earlier one did.
ALTER TABLE products
    ENABLE TRIGGER raise_version,
    ENABLE TRIGGER step_over_ids,
    ENABLE TRIGGER note_last_id,
    ENABLE TRIGGER restore_last_id,
    ENABLE TRIGGER search_insert,
    ENABLE TRIGGER search_update,
    ENABLE TRIGGER search_delete,
    ENABLE TRIGGER search_truncate;
