;;; packages.el --- Find the packages that org-agent needs -*- lexical-binding: t; no-byte-compile: t -*-

;; Debian's sources serve any Emacs; package.el's folder serves other systems.

(setq load-prefer-newer t)

(dolist (name '("epc" "deferred" "concurrent" "ctable" "package-lint" "org-roam" "dash" "s" "f"
                "emacsql" "emacsql-sqlite" "emacsql-sqlite3" "magit-section" "compat" "evil"
                "goto-chg"))
  (dolist (root '("/usr/share/emacs/site-lisp/elpa-src" "~/.emacs.d/elpa" "~/.config/emacs/elpa"))
    (dolist (folder (file-expand-wildcards (format "%s/%s-[0-9]*" root name)))
      (add-to-list 'load-path (expand-file-name folder) t))))

;;; packages.el ends here
