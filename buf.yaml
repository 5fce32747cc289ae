version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
    # The .proto files are the protocol's reference.
    - COMMENT_ENUM
    - COMMENT_MESSAGE
    - COMMENT_RPC
    - COMMENT_SERVICE
breaking:
  use:
    - WIRE_JSON
