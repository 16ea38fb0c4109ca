# The built-in rules, in the format of docs/policy.md. What a command does to files is judged by their paths instead.
rules:
  - name: wipe-storage
    level: block
    why: it destroys a disk or a volume
    destructive: true
    match:
      - lvremove|vgremove|pvremove
      - zpool|zfs destroy
      - diskutil erase*|zeroDisk|secureErase
      - hdparm --security-erase*
      - rm --no-preserve-root

  - name: read-secret
    level: block
    why: it reads the system's secrets
    match: [getent shadow|gshadow, unshadow, security dump-keychain|find-*-password]

  - name: force-push
    level: confirm
    why: it overwrites or deletes history in another repository
    destructive: true
    match: [git push -f|--force*|-d|--delete|--mirror|--prune, "git push ... +*|:*"]

  - name: push
    level: confirm
    why: it sends commits to another repository
    match: [git push|send-pack|send-email|http-push, git lfs|subtree push, git svn dcommit, git-push, hg push, jj git push, svn commit|ci]

  - name: user-config
    level: confirm
    why: it changes settings outside the project
    match: [git config --global|--system, npm|pnpm|yarn|pip|pip3 config set|delete|unset, go env -w, defaults write|delete]
    except: [git config --get*|-l|--list, git config get|list, git config *.* $ --global|--system, "* --location=project"]

  - name: user-config
    level: confirm
    why: it changes settings outside the project
    match: git config --global|--system --unset*|--remove-section

  - name: publish
    level: confirm
    why: it changes a package registry, or the login to one
    destructive: true
    match:
      - npm|pnpm|yarn|bun publish|unpublish|deprecate|owner|dist-tag|access|token|login|adduser
      - yarn npm publish|login
      - cargo publish|yank|owner|login
      - uv|poetry|pdm|hatch|flit|maturin|deno|lerna|vsce publish|upload
      - twine upload
      - gem push|yank
      - dotnet nuget push
      - mvn|mvnw ... deploy|release:perform
      - gradle|gradlew ... publish
    except: "* --dry-run"

  - name: system-packages
    level: confirm
    why: it changes the software installed on the system
    match:
      - apt|apt-get|aptitude|dnf|microdnf|yum|zypper|apk|snap|flatpak|brew|port|pkg|emerge|nix-env|pacman|yay|dpkg|rpm
      - add-apt-repository|apt-key|apt-mark|dpkg-reconfigure|update-alternatives|ldconfig|softwareupdate
    except:
      - apt|apt-get|aptitude|dnf|yum|zypper|apk|snap|flatpak|brew|port|pkg list|search|show|info|policy|depends|outdated
      - dpkg -l|-L|-s|-S|-I|-c|--list|--listfiles|--status|--search|--get-selections|--print-*|--compare-versions
      - rpm -q|--query
      - pacman -Q|-Ss|-Si
      - ldconfig -p
      - update-alternatives --list|--display|--query
      - brew --prefix $
      - &about "* --version|--help $"

  - name: global-packages
    level: confirm
    why: it changes packages outside the project
    match:
      - npm|pnpm|yarn|bun -g|--global|--location=global
      - npm|pnpm|yarn link
      - yarn global add|remove|upgrade
      - cargo install|uninstall|binstall
      - go install *@*
      - gem|pipx|luarocks|cpan install|uninstall|update|upgrade*|inject
      - cpanm
      - composer global
      - dotnet tool install|update|uninstall -g|--global
      - uv tool|python|self install|uninstall|upgrade|update
      - uv pip install|uninstall|sync --system
      - pip|pip[23]* install --user|--break-system-packages
      - conda|mamba|micromamba install|remove|uninstall|update|upgrade|create
      - rustup install|uninstall|update|default|self
      - rustup toolchain|component|target add|install|remove|uninstall
    except: [npm|pnpm ls|list|root|prefix|bin|outdated|view, cargo install --list, rustup default $]

  - name: global-packages
    level: confirm
    why: outside a virtual environment it changes the system's packages; use the workspace's own, such as .venv/bin/pip
    unless_local: true
    match: ["pip|pip[23]* install|uninstall", easy_install, "python|python[23]* setup.py install|develop"]
    except: pip|pip[23]* install -t|--target|--dry-run|--help

  - name: power
    level: confirm
    why: it stops or restarts the machine
    destructive: true
    match:
      - shutdown|reboot|halt|poweroff|kexec|telinit
      - init 0|1|6
      - systemctl|loginctl reboot|poweroff|halt|kexec|suspend|hibernate|rescue|emergency
    except: *about

  - name: services
    level: confirm
    why: it changes the system's services
    match:
      - systemctl|service|launchctl|rc-service|rc-update|update-rc.d|invoke-rc.d|chkconfig|supervisorctl|systemd-run
      - /etc/init.d/*
      - nginx -s
      - apachectl|apache2ctl start|stop|restart|graceful
      - journalctl --vacuum*|--rotate
    except:
      - systemctl|launchctl|supervisorctl|/etc/init.d/* status|show|cat|list*|is-*|get-default|print|help
      - systemctl $
      - service|rc-service * status
      - service --status-all
      - *about

  - name: users
    level: confirm
    why: it changes users, groups or their rights
    match: >-
      useradd|usermod|userdel|adduser|deluser|groupadd|groupmod|groupdel|addgroup|delgroup|passwd|chpasswd|gpasswd|
      chsh|chfn|chage|newusers|visudo|vipw|vigr|dscl|setcap
    except: [passwd -S, chage -l, *about]

  - name: firewall
    level: confirm
    why: it changes the firewall or the network's setup
    match:
      - iptables*|ip6tables*|ebtables|nft|ufw|firewall-cmd|pfctl|ifup|ifdown
      - ip|tc * add|del|delete|set|change|replace|flush|exec
      - ifconfig * *
      - route add|del|delete
      - nmcli ... up|down|add|modify|delete|on|off
    except:
      - iptables*|ip6tables* -L|-S|--list|--list-rules
      - iptables-save|ip6tables-save
      - nft list
      - ufw status
      - firewall-cmd --state|--list-*|--get-*
      - *about

  - name: containers
    level: confirm
    why: it removes or stops containers, images or volumes
    destructive: true
    match:
      - docker|podman|nerdctl|docker-compose rm|rmi|kill|down
      - docker|podman|nerdctl system|volume|image|container|network|builder|compose prune|rm|kill|down

  - name: containers
    level: confirm
    why: containers run outside the sandbox
    match: docker|podman|nerdctl|docker-compose|buildah|ctr|crictl|lxc|incus|virsh|vagrant|machinectl
    except:
      - "* ps|images|logs|inspect|version|info|stats|top|history|list|status|help"
      - "* compose|container|image|volume|network|system|context ls|ps|logs|inspect|config|version|df"
      - docker-compose config
      - docker|podman -v $
      - *about

  - name: clusters
    level: confirm
    why: it deletes from a cluster or a cloud account
    destructive: true
    match:
      - kubectl|oc delete|drain
      - helm uninstall|delete
      - terraform|tofu|terragrunt|pulumi|cdk destroy
      - terraform|tofu apply -destroy
      - aws|gcloud|az|gsutil|doctl|eksctl|gh|glab ... delete*|terminate*|rm|rb

  - name: clusters
    level: confirm
    why: it acts on a cluster or a cloud account
    match:
      - kubectl|oc|helm|kubeadm|minikube|kind|eksctl|nomad|aws|gcloud|gsutil|az|doctl|flyctl|heroku|vercel|gh|glab
      - ansible|ansible-playbook
      - terraform|tofu|terragrunt|pulumi apply|up|import|taint|refresh|force-unlock
      - terraform|tofu state rm|mv|push
      - cdk|serverless|sam|netlify|wrangler|firebase|fly deploy|publish
    except:
      - kubectl|oc get|describe|logs|top|explain|version|diff|kustomize|api-*|cluster-info
      - kubectl|oc config|rollout|auth current-context|get-contexts|status|history|can-i
      - helm list|ls|status|history|template|lint|show|version|package|create
      - gh|glab pr|mr|issue|run|repo|release list|view|status|diff|checks
      - ansible-playbook --syntax-check
      - *about

  - name: cluster-secrets
    level: confirm
    why: it reads a cluster's secrets
    match: kubectl|oc get secret|secrets|secret/*|secrets/*

  - name: scheduled-jobs
    level: confirm
    why: it removes scheduled jobs
    destructive: true
    match: [crontab -r, atrm]

  - name: scheduled-jobs
    level: confirm
    why: it schedules a job that outlives the trial
    match: crontab|at|batch|anacron
    except: [crontab|at -l, *about]

  - name: system-settings
    level: confirm
    why: it changes the kernel, the clock or the machine's storage
    match:
      - modprobe|insmod|rmmod|swapon|swapoff|umount|losetup|cryptsetup|mdadm|mknod|setenforce|hwclock|fsck*
      - grub-install|update-grub|update-initramfs|efibootmgr|lvcreate|vgcreate|pvcreate|lvresize|lvextend
      - mount *
      - mount -a|--all
      - sysctl -w|-p|--write|--load|--system
      - sysctl ... *=*
      - hostnamectl|timedatectl|localectl set-*
      - date -s|--set
    except: [swapon -s|--show, *about]

  - name: kill-broadly
    level: confirm
    why: it signals processes that the trial may not have started
    destructive: true
    match: [killall5, kill 1, kill -1, "kill ... [-]1", pkill|killall -u|-U|--user, pkill|killall ... init|systemd|sshd]
    except: [kill -l, "kill -1 [2-9%]*|1?*"]

  - name: privilege
    level: confirm
    why: it runs as another user, or in another root
    match: sudo|sudoedit|doas|su|runuser|pkexec|run0|gosu|su-exec|chroot|nsenter
    except: *about

  - name: setuid
    level: confirm
    why: it lets a program run with its owner's rights
    match: chmod *+s|*+?s|*+??s|*+???s|[2467][0-7][0-7][0-7]

  - name: network
    level: confirm
    why: it reaches another host
    match:
      - ssh|scp|sftp|mosh|ssh-copy-id|ftp|lftp|socat|rclone|nmap|masscan|sendmail|mail|mailx|ngrok|cloudflared
      - rsync ... *:*
      - git clone|fetch|pull|ls-remote ... http*://*|ssh://*|git://*|*@*:*
      - curl -x|--proxy|--resolve|--connect-to|--unix-socket|-K|--config
      - wget -i|--input-file
      - nc|ncat|netcat -e|-c|-U|--exec|--sh-exec
    except: [ssh -V $, *about]
