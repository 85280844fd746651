rdmacaps-fleet(1)

# NAME

rdmacaps-fleet - list the hosts that are not like the others

# SYNOPSIS

*rdmacaps fleet* _PATH_...|- [_OPTIONS_]

# DESCRIPTION

Reads snapshots and pastes from files and folders, one to a host, or the
labelled output of clush, pdsh or srun --label. It groups the devices by model
and link layer, holds each against its group's majority, and lists the outliers
as host ranges. A host that is unreadable or cut short is named, and does not
stop the rest.

*--hosts* _RANGE_
	The hosts to expect, such as gpu[001-128]. Those that sent nothing are
	named.

*--require* _R_
	Check every host against a preset, a file or an expression, as
	*rdmacaps-check*(1) does.

*--format* text|json|html
	html is one self-contained page with a map of hosts by device.

*-o*, *--output* _FILE_
	Write to _FILE_, replacing it in one step.

# EXIT STATUS

0 all alike; 1 drift, or an unmet requirement; otherwise 3 if a host is unreadable
or a requirement cannot be told.

# EXAMPLES

```
clush -a rdmacaps show --probe --format json | rdmacaps fleet -
rdmacaps fleet snapshots/ --require nccl --format html -o fleet.html
```

# SEE ALSO

*rdmacaps*(1), *rdmacaps-diff*(1)
