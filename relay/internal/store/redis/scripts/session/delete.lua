#!lua flags=allow-oom
-- Removes a session and tells everyone.
redis.call('UNLINK', META, LOG, INBOX)
redis.call('PUBLISH', TO_VIEWERS, DELETED)
redis.call('PUBLISH', TO_HOST, DELETED)
return 0
