package api

import "cmp"

// MaxValueBytes is the limit of a value, and of a task's payload or result.
const MaxValueBytes = 256 << 10

// In the operations on metadata, a nil Job means the namespace's keys. On their
// own routes the value is the body, and the conditions are headers.

// PutMeta sets a key. The reply is a [MetaVersion].
type PutMeta struct {
	Job   *uint32 `json:"job,omitzero" codec:"job,omitempty"`
	Key   string  `json:"key"          codec:"key"`
	Value []byte  `json:"value"        codec:"value"`
	// IfVersion, IfExists and IfAbsent are conditions, of which one may be given.
	IfVersion *uint64 `json:"if_version,omitzero" codec:"if_version,omitempty"`
	IfExists  bool    `json:"if_exists,omitzero"  codec:"if_exists,omitempty"`
	IfAbsent  bool    `json:"if_absent,omitzero"  codec:"if_absent,omitempty"`
	// Owner and Incarnation name a member of the job, with whom the key goes.
	Owner       string `json:"owner,omitzero"       codec:"owner,omitempty"`
	Incarnation uint64 `json:"incarnation,omitzero" codec:"incarnation,omitempty"`
	// Lease, in place of an owner, is the lease with which the key goes.
	Lease uint64 `json:"lease,omitzero" codec:"lease,omitempty"`
}

// OpName implements [Op].
func (PutMeta) OpName() string { return "put_meta" }

// Validate implements [Op].
func (op PutMeta) Validate() error {
	if op.IfAbsent && (op.IfExists || op.IfVersion != nil) || op.IfExists && op.IfVersion != nil {
		return BadRequest.Errorf("give only one condition: If-Match or If-None-Match")
	}
	if op.Lease != 0 && op.Incarnation != 0 {
		return BadRequest.Errorf("give the key an owner or a lease, not both")
	}
	return cmp.Or(CheckName("key", op.Key), checkSize("value", len(op.Value), MaxValueBytes), checkOwner(op.Job, op.Owner, op.Incarnation))
}

func checkOwner(job *uint32, owner string, incarnation uint64) error {
	switch {
	case owner == "" && incarnation == 0:
		return nil
	case job == nil:
		return BadRequest.Errorf("only a job's key can have an owner")
	}
	return cmp.Or(CheckName("owner", owner), checkGiven("incarnation", incarnation))
}

// A MetaVersion identifies one value of a key. It never repeats for that key.
type MetaVersion struct {
	Version uint64 `json:"version"`
}

// A Meta is a key with its value.
type Meta struct {
	Key     string `json:"key"`
	Value   []byte `json:"value"`
	Version uint64 `json:"version"`
	Owner   string `json:"owner,omitzero"`
	Lease   uint64 `json:"lease,omitzero"`
}

// AddMeta adds to a key whose value is a decimal int64, or that is absent and so
// counts as 0. The reply is a [Counter].
type AddMeta struct {
	Job *uint32 `json:"job,omitzero" codec:"job,omitempty"`
	Key string  `json:"key"          codec:"key"`
	Add int64   `json:"add"          codec:"add"`
	// Owner and Incarnation name a member of the job. Once it is gone, the operation is [Fenced].
	Owner       string `json:"owner,omitzero"       codec:"owner,omitempty"`
	Incarnation uint64 `json:"incarnation,omitzero" codec:"incarnation,omitempty"`
}

// OpName implements [Op].
func (AddMeta) OpName() string { return "add_meta" }

// Validate implements [Op].
func (op AddMeta) Validate() error {
	return cmp.Or(CheckName("key", op.Key), checkOwner(op.Job, op.Owner, op.Incarnation))
}

// A Counter is a key's value after an add.
type Counter struct {
	Value   int64  `json:"value"`
	Version uint64 `json:"version"`
}

// DeleteMeta removes a key. The reply is [Deleted], which is 0 if it was absent.
type DeleteMeta struct {
	Job       *uint32 `json:"job,omitzero"        codec:"job,omitempty"`
	Key       string  `json:"key"                 codec:"key"`
	IfVersion *uint64 `json:"if_version,omitzero" codec:"if_version,omitempty"`
	IfExists  bool    `json:"if_exists,omitzero"  codec:"if_exists,omitempty"`
	// Owner and Incarnation name a member of the job. Once it is gone, the operation is [Fenced].
	Owner       string `json:"owner,omitzero"       codec:"owner,omitempty"`
	Incarnation uint64 `json:"incarnation,omitzero" codec:"incarnation,omitempty"`
}

// OpName implements [Op].
func (DeleteMeta) OpName() string { return "delete_meta" }

// Validate implements [Op].
func (op DeleteMeta) Validate() error {
	return cmp.Or(CheckName("key", op.Key), checkOwner(op.Job, op.Owner, op.Incarnation))
}

// DeleteMetaPrefix removes the keys that start with Prefix, which must be given,
// even if empty. The reply is [Deleted].
type DeleteMetaPrefix struct {
	Job    *uint32 `json:"job,omitzero" codec:"job,omitempty"`
	Prefix *string `json:"prefix"       codec:"prefix"`
	// Owner and Incarnation name a member of the job. Once it is gone, the operation is [Fenced].
	Owner       string `json:"owner,omitzero"       codec:"owner,omitempty"`
	Incarnation uint64 `json:"incarnation,omitzero" codec:"incarnation,omitempty"`
}

// OpName implements [Op].
func (DeleteMetaPrefix) OpName() string { return "delete_meta_prefix" }

// Validate implements [Op].
func (op DeleteMetaPrefix) Validate() error {
	if op.Prefix == nil {
		return BadRequest.Errorf("prefix is missing; give an empty one to delete every key")
	}
	return cmp.Or(checkText("prefix", *op.Prefix, MaxNameBytes), checkOwner(op.Job, op.Owner, op.Incarnation))
}

// Deleted says how many things were removed.
type Deleted struct {
	Deleted uint64 `json:"deleted"`
}
