rdmacaps-list(1)

# NAME

rdmacaps-list - list profiles, presets or capabilities

# SYNOPSIS

*rdmacaps list* profiles [_NAME_] | presets [_NAME_] | capabilities

# DESCRIPTION

Lists what is built in. With a _NAME_, prints that profile or preset as a file
to start your own from. A profile says which of its values a real card showed,
and which are assumed.

# EXIT STATUS

0, or 2 for a name that does not exist.

# EXAMPLES

```
rdmacaps list profiles connectx7 > my-card.profile
rdmacaps list capabilities | grep odp
```

# SEE ALSO

*rdmacaps*(1)
