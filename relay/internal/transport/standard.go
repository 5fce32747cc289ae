package transport

import (
	"maps"
	"strings"

	"google.golang.org/grpc"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// registerStandard adds gRPC's health and reflection services. They take no
// token: load balancers have none, and the protocol is public.
func (s *Server) registerStandard(server *grpc.Server) {
	health := s.guard(healthv1.Health_ServiceDesc)
	server.RegisterService(&health, s.health)
	reflection.Register(unprefixed{server})
}

// SetReady sets what the health service answers, until Shutdown.
func (s *Server) SetReady(ready bool) {
	status := healthv1.HealthCheckResponse_NOT_SERVING
	if ready {
		status = healthv1.HealthCheckResponse_SERVING
	}
	s.health.SetServingStatus("", status)
	s.health.SetServingStatus(relayv1.RelayService_ServiceDesc.ServiceName, status)
}

// unprefixed hides the service's alias under a sub-path, which has no descriptor.
type unprefixed struct{ *grpc.Server }

func (u unprefixed) GetServiceInfo() map[string]grpc.ServiceInfo {
	services := u.Server.GetServiceInfo()
	maps.DeleteFunc(services, func(name string, _ grpc.ServiceInfo) bool { return strings.Contains(name, "/") })
	return services
}
