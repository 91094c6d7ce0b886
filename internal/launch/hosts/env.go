package hosts

import (
	"os"
	"regexp"
	"slices"
)

// sessionVariable matches those that describe a machine or a login, and would mislead on another.
var sessionVariable = regexp.MustCompile(`^(HOST|HOSTNAME|HOME|USER|LOGNAME|SHELL|SHLVL|PWD|OLDPWD|TMPDIR|` +
	`DISPLAY|XAUTHORITY|KRB5CCNAME|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|XDG_SESSION_\w+|SSH_\w+)=`)

// sharedEnvironment is what the hosts get. A login over ssh has not activated the
// user's virtual environment or modules, and would find another python.
func sharedEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), sessionVariable.MatchString)
}
