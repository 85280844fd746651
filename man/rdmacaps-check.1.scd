rdmacaps-check(1)

# NAME

rdmacaps-check - test ports against a workload's requirements

# SYNOPSIS

*rdmacaps check* _PRESET_|_FILE_|_EXPRESSION_... [_SOURCE_] [_OPTIONS_]

# DESCRIPTION

Lists all that is unmet, each with its layer and remedy.

An expression is a name, alone or compared (==, !=, <, <=, >, >=) or masked (&),
joined by not, and, or and brackets. Versions compare by component. Unknown
follows three-valued logic. The limits are 4096 bytes and 32 levels of nesting.

Each line of a file is one of these:

```
[optional] [if CONDITION then] EXPRESSION [# REASON]
include PRESET|FILE
```

*--any*
	One port that passes is enough. By default every selected port must.

*--format* text|json
	The form of the report.

# EXIT STATUS

0 met; 1 unmet, or no device; 2 malformed; 3 cannot tell.

# EXAMPLES

```
rdmacaps check nccl-gin
rdmacaps check xrc_odp_caps.atomic 'fw_ver >= 28.39' ./site.req
```

# SEE ALSO

*rdmacaps*(1), *rdmacaps-list*(1)
