# How common programs read their arguments. The keys are described in programs.rs.

# Flags that take a value.
valued:
  apt|apt-get: -o -c -t --option
  awk|gawk|mawk: -F -v -f -i
  bun|npm|npx|pnpm|yarn: >-
    -C -c -w -p -F --call --prefix --cwd --dir --workspace --filter --package --registry --loglevel --location --cache
    --userconfig --tag --otp --access
  cargo: -C -Z -p -j --config --color --manifest-path --package --root --path
  chmod|chown|chgrp|rm|rmdir|tee|unlink|cat|ls|command|nohup|setsid|busybox: --reference
  chroot: --userspec --groups
  cp|mv|ln|install: -t -S -m -o -g --target-directory --suffix --mode --owner --group
  crontab: -u
  curl: >-
    -A -b -c -C -d -D -e -E -F -H -K -m -o -r -T -u -U -w -x -X -y -Y -z --cacert --cert --config --connect-timeout
    --connect-to --cookie --cookie-jar --data --data-ascii --data-binary --data-raw --data-urlencode --dump-header
    --form --header --json --key --limit-rate --max-redirs --max-time --noproxy --output --output-dir --proto --proxy
    --range --referer --request --resolve --retry --retry-delay --retry-max-time --unix-socket --upload-file --url
    --user --user-agent --write-out
  docker|podman|nerdctl|docker-compose: -H -c -f -p -l --host --context --config --file --log-level --project-name --profile
  env: -u -C -S -a --unset --chdir --split-string --argv0
  exec: -a
  flock: -w -E -c --timeout --wait --conflict-exit-code --command
  gh|glab: -R --repo
  git: -C -c -m --git-dir --work-tree --namespace --config-env --message --exec -x
  grep|egrep|fgrep|zgrep|rg|ag: >-
    -e -f -A -B -C -m -g -t --regexp --file --glob --type --include --exclude --exclude-dir --max-count --context
  ionice: -c -n --class --classdata
  jq|yq: -f --indent
  kill: -s -n
  kubectl|oc|helm: >-
    -n -s -o -l -f --namespace --context --kube-context --kubeconfig --cluster --user --server --token --as --output
  mktemp: -p --suffix
  nc|ncat|netcat: -w -p -s -q -i -e -c -x
  nice: -n --adjustment
  node|nodejs: -e -p -r --eval --print --require --import
  nsenter|unshare: -t -S -G --target --setuid --setgid
  parallel: -j -n -N -I -S --jobs
  perl|ruby: -e -E -I -M -r
  php: -r -d -f
  ping|ping6: -c -i -W -w -s -t
  pip|pip[23]*: -r -c -e -i -t --python --proxy --log --cache-dir --timeout --retries --index-url --target --prefix --root
  python|python[23]*|pypy*: -c -m -W -X
  read: -d -n -N -p -t -u
  rsync: -e --rsh --exclude --include
  script: -c --command
  sed: -e -f --expression --file
  sh|bash|dash|zsh|ksh|ash|mksh|fish|csh|tcsh: -o -O --rcfile --init-file
  sort: -o -k -t --output
  ssh|scp|sftp: -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w
  sshpass: -p -f -d
  stdbuf: -i -o -e --input --output --error
  strace|ltrace: -e -o -p -s -u -E -P
  su|runuser: -c -s -g -G -u --command --shell --group --user
  sudo|doas|pkexec|run0: -u -g -h -p -C -D -R -r -t -T -U --user --group --host --prompt --chdir --chroot --role --type
  systemctl: -H -M -t -p -n -o -s --host --machine --type --property --state --root
  tar: -f -C -T -X --file --directory --exclude
  time: -f -o --format --output
  timeout: -s -k --signal --kill-after
  touch|truncate|mkdir|shred: -r -s -m -n -d -t --reference --size --mode
  unzip: -d -x -P
  uv|uvx|poetry|pipenv|pdm|hatch: -p -C --python --with --project --directory --extra --group --package --from
  watch: -n --interval
  wget: -O -o -P -T -t -U -e -i --output-document --directory-prefix --header --post-data --post-file --timeout --tries
  xargs: -a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars
  xvfb-run: -n -s -f -e

wrappers:
  - of: >-
      builtin|busybox|caffeinate|catchsegv|ccache|chronic|eatmydata|exec|fakeroot|firejail|ionice|ltrace|nice|nohup|
      noglob|prlimit|proxychains*|setpriv|setsid|sshpass|stdbuf|strace|systemd-run|time|torsocks|toybox|unbuffer|
      valgrind|xvfb-run
  - {of: command, except: command -v|-V}
  - {of: env, script: -S --split-string, folder: -C --chdir}
  - {of: sudo|doas|pkexec|run0|nsenter|unshare|runuser, except: [runuser -c, sudo -e|-l], folder: -D --chdir, shell: true}
  - {of: su|runuser|script|sg, only_script: true, script: -c --command, shell: true}
  - {of: timeout|taskset|chrt|setarch|gosu|su-exec|faketime, skip: 1}
  - {of: chroot, skip: 1, shell: true}
  - {of: flock, skip: 1, script: -c --command}
  - {of: watch -x|--exec}
  - {of: watch, joins: true}
  - {of: ssh, skip: 1, joins: true, shell: true}
  - {of: npx|bunx|uvx, script: -c --call}
  - {of: npm|pnpm|yarn|bundle exec|dlx, skip: 1, script: -c --call}
  - {of: uv|poetry|pipenv|pdm|hatch run, skip: 1, venv: true}
  - {of: [rustup run, git bisect run], skip: 2}
  - {of: git submodule foreach, skip: 2, joins: true}
  - {of: git rebase, only_script: true, script: -x --exec}

# These do not read a file just because an argument names it. Any other program is taken to.
mentions:
  - >-
    echo|printf|test|[|:|true|false|ls|stat|file|du|df|find|basename|dirname|realpath|readlink|which|type|man|expr|tr|
    git|grep|egrep|fgrep|zgrep|rg|ag|sed|awk|gawk|mawk|jq|yq|ssh|scp|sftp|export|cd|pushd

files:
  - {of: rm|rmdir|unlink|shred|srm|trash|trash-put|rimraf, does: delete, on: all}
  - {of: mv, does: delete, on: but_last}
  - {of: mv -t|--target-directory, does: delete, on: all}
  - {of: rsync --del*, does: delete, on: last}
  - {of: rsync --remove-source-files, does: delete, on: but_last}
  - {of: tar --remove-files, does: delete, on: all}
  - {of: git clean|reset|rm|checkout|restore, does: delete, flags: -C --work-tree}
  - {of: chmod|chown|chgrp|chattr|setfacl, does: alter, on: all}
  - {of: truncate, does: alter, on: all}
  - {of: tee|touch|mkdir|mkfifo|sponge|fallocate|sudoedit|vi|vim|nvim|nano|ed|ex|emacs|patch, does: write, on: all}
  - {of: gzip|gunzip|bzip2|xz, except: "* -c|-t|-l|--stdout", does: write, on: all}
  - {of: mkfs*|mke2fs|mkswap|wipefs|blkdiscard, does: write, on: all}
  - {of: fdisk|sfdisk|gdisk|sgdisk|cfdisk|parted, except: ["* -l|--list", parted ... print], does: write, on: all}
  - {of: [cryptsetup luksFormat|erase|luksErase, badblocks -w, nvme format|sanitize], does: write, on: last}
  - {of: cp|mv|ln|install|rsync, except: [cp|mv|ln|install -t|--target-directory, ln * $], does: write, on: last}
  - {of: cp|mv|ln|install, does: write, flags: -t --target-directory}
  - {of: install -d, does: write, on: all}
  - {of: dd, does: write, on: all, prefix: of=}
  - {of: [sed -i|--in-place, awk|gawk -i], does: write, on: but_first}
  - {of: [sed -i|--in-place -e|-f|--expression|--file, perl|ruby -i], does: write, on: all}
  - {of: curl|sort|cc|gcc|g++|clang|time|strace, does: write, flags: -o --output --output-dir}
  - {of: wget, does: write, flags: -O -o -P --output-document --directory-prefix}
  - {of: [tar -x|--extract, tar x*], does: write, flags: -C --directory}
  - {of: tar -c|--create, does: write, flags: -f --file}
  - {of: unzip, does: write, flags: -d}
  - {of: grep|egrep|fgrep|zgrep|rg|ag|sed|awk|gawk|mawk|jq|yq, does: read, on: but_first, flags: -f --file}
  - {of: grep|egrep|fgrep|zgrep|rg|sed|awk|gawk|mawk -e|-f|--regexp|--expression|--file, does: read, on: all}
  - {of: [git diff|add|hash-object|apply, scp], does: read, on: all}
  - {of: [grep|egrep|fgrep -r|-R|--recursive, rg|ag], does: sweep, on: but_first}
  - {of: [cp -r|-R|-a|--recursive|--archive, rsync|scp], does: sweep, on: but_last}
  - {of: tar|zip|7z, does: sweep, on: all}
