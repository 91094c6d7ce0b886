# Build it in an unpacked Linux archive:
#   docker build -f deploy/kubernetes/Dockerfile -t REGISTRY/nsd:VERSION .
FROM scratch
COPY nsd /usr/local/bin/nsd
COPY licenses /licenses
USER 65532:65532
EXPOSE 7400 7401
ENTRYPOINT ["/usr/local/bin/nsd"]
