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

// AssignTags asks for the tags of up to [MaxBatch] names, all or none. It costs far
// less than an [AssignTag] for each, and travels only in a batch. The reply is a [TagIDs].
type AssignTags struct {
	Names []string `json:"names" codec:"names"`
}

// OpName implements [Op].
func (AssignTags) OpName() string { return "assign_tags" }

// Validate implements [Op].
func (op AssignTags) Validate() error {
	if len(op.Names) > MaxBatch {
		return TooLarge.Errorf("names has %d items, and the limit is %d; split it", len(op.Names), MaxBatch)
	}
	return checkNames(op.Names)
}

func (AssignTags) dedupes() bool { return true }

// TagIDs holds tags in the order of their names in the request.
type TagIDs struct {
	Tags []uint32 `json:"tags"`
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
