package api

// AssignTag asks for the tag of a name, which is new if the name is. With no
// name it always gets a new tag. The reply is a [Tag].
type AssignTag struct {
	Name *string `json:"name,omitzero" codec:"name,omitempty"`
}

// OpName implements [Op].
func (AssignTag) OpName() string { return "assign_tag" }

// Validate implements [Op].
func (op AssignTag) Validate() error { return checkOptionalName("name", op.Name) }

func (op AssignTag) dedupes() bool { return op.Name != nil }

// A Tag is a dynamic message tag.
type Tag struct {
	Tag  uint32 `json:"tag"`
	Name string `json:"name,omitzero"`
}

// DefineType asks for the datatype ID of a name, which is new if the name is.
// The reply is a [Type].
type DefineType struct {
	Name string `json:"name" codec:"name"`
}

// OpName implements [Op].
func (DefineType) OpName() string { return "define_type" }

// Validate implements [Op].
func (op DefineType) Validate() error { return CheckName("name", op.Name) }

func (DefineType) dedupes() bool { return true }

// A Type is a datatype ID.
type Type struct {
	Type uint32 `json:"type"`
	Name string `json:"name"`
}
