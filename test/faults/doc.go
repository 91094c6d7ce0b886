// Package faults is the fault suite. It runs real nsd processes under load,
// breaks them on a seeded schedule, and checks all that the callers were told.
// docs/contributing.md says how to run it.
//
// TestFaults makes two runs, each with every kind of fault and half of the time or
// counts that NSD_FAULTS asks for. TestFaults/plain has no TLS and no token. In
// TestFaults/secure each server has both tokens, and a certificate of its own for
// both ports, from a CA that the test makes. Callers that only read use the
// read-only token. With less than 30 seconds, as in a bare go test, the secure
// run is the only one.
//
// A proxy in front of each port makes the network's faults. On the HTTP port it
// passes TLS through, so a fault can also break a handshake. On the raft port it
// must read which server has dialed, so it has a certificate from the same CA
// and a TLS session with each end. The servers still prove the token to each other.
//
// To cover another part of the API, implement workload in a file of its own and
// add it to newWorkloads. To add a fault, add a row to the table faults.
package faults
