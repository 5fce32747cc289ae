FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH VERSION=$VERSION deploy/build.sh /image/perch && mkdir /data

FROM scratch
# For the identity provider, push services and Redis with TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /image/perch /perch
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
# Only the embedded store writes there.
ENV PERCH_HOME=/data
EXPOSE 7420 7421
ENTRYPOINT ["/perch"]
CMD ["relay", "--listen=:7420", "--admin-listen=:7421"]
