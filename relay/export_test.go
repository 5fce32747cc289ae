package relay

import "github.com/perch/perch/relay/internal/service"

// Service lets a test come close to a limit without so many calls.
func (s *Server) Service() *service.Service { return s.service }
