package api

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// An Access is what a token may do.
type Access string

// Each access may do all that the one before it may.
const (
	ReadAccess  Access = "read"  // read its namespace
	WriteAccess Access = "write" // write in its namespace
	AdminAccess Access = "admin" // everything, in every namespace
)

// PutToken adds a token. The caller makes the secret, and servers see only its
// hash. Repeating the call succeeds. The reply is a [Token].
type PutToken struct {
	Name   string `json:"name"   codec:"name" in:"path"`
	SHA256 string `json:"sha256" codec:"sha256"` // of the secret, in hex
	Access Access `json:"access" codec:"access"`
	// Namespace is that of the token's requests, unless they name another, which
	// only an admin's may. Empty means [DefaultNamespace].
	Namespace string `json:"namespace,omitzero" codec:"namespace,omitempty"`
}

// OpName implements [Op].
func (PutToken) OpName() string { return "put_token" }

// Validate implements [Op].
func (op PutToken) Validate() error {
	if hash, err := hex.DecodeString(op.SHA256); err != nil || len(hash) != sha256.Size {
		// The value is not shown, as it may be the secret itself.
		return BadRequest.Errorf("sha256 is not 64 hex digits; give the SHA-256 of the secret")
	}
	if op.Access != ReadAccess && op.Access != WriteAccess && op.Access != AdminAccess {
		return BadRequest.Errorf("access is %.20q; give read, write or admin", op.Access)
	}
	return cmp.Or(checkPlainName("the token's name", op.Name), CheckNamespace(cmp.Or(op.Namespace, DefaultNamespace)))
}

// A Token is all that a cluster tells of one.
type Token struct {
	Name      string    `json:"name"`
	Access    Access    `json:"access"`
	Namespace string    `json:"namespace,omitzero"` // empty for an admin's that was given none
	CreatedAt time.Time `json:"created_at"`
	// Suspended is set by a restore, as the token may have been revoked since the backup.
	Suspended bool `json:"suspended,omitzero" codec:"suspended,omitempty"`
}

// ResumeToken lets a suspended token in again. Repeating the call succeeds. The
// reply is a [Token].
type ResumeToken struct {
	Name string `json:"name" codec:"name" in:"path"`
}

// OpName implements [Op].
func (ResumeToken) OpName() string { return "resume_token" }

// Validate implements [Op].
func (op ResumeToken) Validate() error { return checkPlainName("the token's name", op.Name) }

// DeleteToken revokes a token. The reply is [Empty].
type DeleteToken struct {
	Name string `json:"name" codec:"name" in:"path"`
}

// OpName implements [Op].
func (DeleteToken) OpName() string { return "delete_token" }

// Validate implements [Op].
func (op DeleteToken) Validate() error { return checkPlainName("the token's name", op.Name) }

// An Identity is who a server takes the caller for.
type Identity struct {
	Name      string `json:"name,omitzero"` // empty for a token from a server's file, or none
	Access    Access `json:"access"`
	Namespace string `json:"namespace"`
}
