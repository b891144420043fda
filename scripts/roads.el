;;; roads.el --- The Emacs side of scripts/roads -*- lexical-binding: t; no-byte-compile: t -*-

(require 'package)

(defconst org-agent-roads--root (expand-file-name "../" (file-name-directory load-file-name)))

(defun org-agent-roads-archive ()
  "Make a package archive of epc and what it needs, in the folder on the command line."
  (let ((folder (pop command-line-args-left)))
    (with-temp-file (expand-file-name "archive-contents" folder)
      (prin1 (cons 1 (mapcar
                      (lambda (name)
                        (let* ((file (locate-library (format "%s.el" name) t))
                               (package (package-load-descriptor (file-name-directory file))))
                          (copy-file file (expand-file-name
                                           (concat (package-desc-full-name package) ".el") folder))
                          (cons name (vector (package-desc-version package)
                                             (package-desc-reqs package) "" 'single nil))))
                      '(epc concurrent ctable deferred)))
             (current-buffer)))))

(defun org-agent-roads-init ()
  "Start as Emacs does, with the form that the command line names as the init file."
  (let ((name (pop command-line-args-left))
        (archive (expand-file-name "archive/" (getenv "ROADS"))))
    (setq user-init-file (expand-file-name "~/.emacs.d/init.el")
          package-archives nil)
    (unless (file-exists-p user-init-file)
      (make-directory (file-name-directory user-init-file) t)
      (with-temp-file user-init-file
        (insert-file-contents (expand-file-name "docs/install.org" org-agent-roads--root))
        (re-search-forward (format "^#\\+NAME: %s\n.*\n\\([^z-a]*?\\)#\\+end_src" name))
        (let ((form (match-string 1)))
          (erase-buffer)
          (insert (string-replace "https://melpa.org/packages/" archive
                                  (string-replace "REPOSITORY" (concat "file://" org-agent-roads--root)
                                                  form)))))
      (unless (equal name "package-vc")
        (let ((package-archives `(("melpa" . ,archive))))
          (package-refresh-contents)
          (package-install 'epc))))
    (package-activate-all)
    (load user-init-file nil t)
    (unless (bound-and-true-p org-agent-mode) (error "The form did not turn the mode on"))))

(defun org-agent-roads-job ()
  "Do the demo's story, with the Python side in the state on the command line.
The capture comes before the build is over."
  (let ((expected (intern (pop command-line-args-left))))
    (unless (eq (org-agent-install-state) expected)
      (error "The Python side is %s, not %s" (org-agent-install-state) expected))
    (load (expand-file-name "scripts/demo.el" org-agent-roads--root) nil t)
    (unless (eq expected 'given)
      (add-hook 'org-capture-after-finalize-hook #'org-agent-install))
    (org-agent-demo-tell)
    (org-agent-mode 1)
    (org-agent-doctor)
    (org-agent-demo--await "the doctor" (lambda () (string-search "Skills" (buffer-string))))
    (unless (string-prefix-p "No faults" (buffer-string)) (error "%s" (buffer-string)))
    (when (and (executable-find "makeinfo") (>= emacs-major-version 30))
      (org-agent-manual)
      (unless (eq major-mode 'Info-mode) (error "The manual is not in Info")))
    ;; The next session starts from the same tree.
    (copy-file (expand-file-name "memory/demo/inbox.org" org-agent-roads--root) "~/org/" t)
    (princ (format "\nroads: filed and undone in Emacs %s; the Python side was %s\n"
                   emacs-version expected))))

;;; roads.el ends here
