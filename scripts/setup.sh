# Set-up that the other scripts share. Each function does nothing where its program is there already,
# and says what it installs otherwise.

mysql_home=${XDG_CACHE_HOME:-$HOME/.cache}/rowferry/mysql

# Packages put servers where a plain user's PATH does not look.
PATH=$PATH:/usr/sbin:/usr/local/sbin:$HOME/.cargo/bin

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }
fail() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

# install_debian WHAT PACKAGE...
install_debian() {
    local what=$1 as_root=()
    shift
    have apt-get || fail "$what is missing, and there is no apt-get: install it (on Debian: $*), then run this again"
    if [ "$(id -u)" != 0 ]; then
        have sudo || fail "$what is missing: run 'apt-get install $*' as root, then run this again"
        as_root=(sudo)
    fi
    say "$what is missing: installing the Debian packages $*"
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >&2
}

need_rust() {
    have cargo || fail "cargo is missing: install Rust with rustup, then run this again"
    have cc || install_debian "A C compiler" gcc libc6-dev
}

# The next three set $server to the path of a server.

need_mariadb() {
    # The -core packages hold the programs alone: they start no system service.
    have mariadbd || install_debian MariaDB mariadb-server-core mariadb-client-core
    server=$(command -v mariadbd)
}

need_mysql() {
    server=$mysql_home/bin/mysqld
    [ -x "$server" ] && return
    have micromamba || fail "MySQL 8.4 is installed with micromamba, which is missing. Install it," \
        "or name a server of your own: ROWFERRY_TEST_SERVER=/path/to/mysqld scripts/test"
    say "MySQL 8.4 is missing: installing conda-forge's mysql-server 8.4.2 in $mysql_home"
    micromamba create --yes --quiet --prefix "$mysql_home" --channel conda-forge mysql-server=8.4.2 >&2
}

need_any_server() {
    server=$(command -v mariadbd || command -v mysqld) && return
    if [ -x "$mysql_home/bin/mysqld" ] || { ! have apt-get && have micromamba; }; then
        need_mysql
    else
        need_mariadb
    fi
}
