// Package faults is the fault suite. It runs real nsd processes under load,
// breaks them on a seeded schedule, and checks all that the callers were told.
// docs/guarantees.md says how to run it.
//
// To cover another part of the API, implement workload in a file of its own and
// add it to newWorkloads. To add a fault, add a row to the table faults.
package faults
