;;; lint.el --- Byte-compiler, checkdoc and package-lint over a folder -*- lexical-binding: t; no-byte-compile: t -*-

;; emacs -Q --batch -l scripts/lint.el -f org-agent-lint FOLDER
;; Any finding fails the run.  Nothing is written into FOLDER, and nothing is fetched.

(require 'checkdoc)
(require 'package)
(require 'package-lint)

(defvar org-agent-lint--findings 0)

(defun org-agent-lint--report (tool text)
  "Count and print TEXT, a finding of TOOL."
  (setq org-agent-lint--findings (1+ org-agent-lint--findings))
  (message "%s: %s" tool (string-trim text)))

(defun org-agent-lint--compile (file into)
  "Compile FILE into the folder INTO.
Each file gets an Emacs of its own, where a missing `require' cannot hide."
  (with-temp-buffer
    (let ((form `(let ((load-path ',load-path))
                   (require 'bytecomp)
                   ;; What epc's own source provokes as it loads is not ours to mend.
                   (advice-add 'require :around
                               (lambda (require feature &rest arguments)
                                 (if (eq feature 'epc)
                                     (let ((byte-compile-error-on-warn nil)
                                           (inhibit-message t))
                                       (apply require feature arguments))
                                   (apply require feature arguments))))
                   (setq load-prefer-newer t
                         byte-compile-error-on-warn t
                         byte-compile-dest-file-function
                         (lambda (_) ,(expand-file-name "lint.elc" into)))
                   (kill-emacs (if (eq t (byte-compile-file ,file)) 0 1)))))
      (unless (eq 0 (call-process (expand-file-name invocation-name invocation-directory)
                                  nil t nil "-Q" "--batch" "--eval" (prin1-to-string form)))
        (org-agent-lint--report "byte-compile" (format "%s\n%s" file (buffer-string)))))))

(defun org-agent-lint--checkdoc (file)
  "Check the documentation in the current buffer, which visits FILE."
  (let ((checkdoc-autofix-flag 'never)
        (checkdoc-create-error-function
         (lambda (text start &rest _)
           (org-agent-lint--report
            "checkdoc" (format "%s:%d: %s" file (line-number-at-pos (or start 1) t) text))
           nil)))
    (checkdoc-current-buffer t)))

(defun org-agent-lint--package (file)
  "Check the current buffer, which visits FILE, as a part of the package."
  (pcase-dolist (`(,line ,_ ,_ ,text) (package-lint-buffer))
    (unless (or
             ;; Debian 12's package-lint is older than Emacs 28, and takes it for unreleased.
             (and (string-match-p "uninstallable in all released Emacs" text)
                  (string-match-p "(emacs \"28\\.[12]\")" (buffer-string)))
             ;; The project has no public address to give.
             (string-match-p "Homepage or URL header" text))
      (org-agent-lint--report "package-lint" (format "%s:%d: %s" file line text)))))

(defun org-agent-lint--private (file)
  "Find in the current buffer, which visits FILE, the private names of other files."
  (goto-char (point-min))
  (while (re-search-forward "\\_<\\(org-agent-[a-z]+\\)--[a-z-]+" nil t)
    (when (and (not (equal (match-string 1) (file-name-base file)))
               (file-exists-p (concat (match-string 1) ".el")))
      (org-agent-lint--report "private" (format "%s:%d: %s belongs to another file"
                                                file (line-number-at-pos) (match-string 0))))))

(defun org-agent-lint--archive ()
  "Return an archive of the packages on `load-path', to stand in for MELPA."
  (delq nil (mapcar (lambda (folder)
                      (when-let* (((file-directory-p folder))
                                  (package (package-load-descriptor folder)))
                        (list (package-desc-name package) package)))
                    load-path)))

(defun org-agent-lint ()
  "Check each Lisp file in the folder named on the command line, and exit."
  (let* ((folder (expand-file-name (pop command-line-args-left)))
         (files (directory-files folder t "\\`[^.].*\\.el\\'"))
         (scratch (make-temp-file "org-agent-lint" t))
         (package-user-dir scratch)
         (package-archives nil)
         (package-archive-contents (org-agent-lint--archive))
         (load-path (cons folder load-path))
         (enable-local-variables :safe))
    (setq package-lint-main-file (expand-file-name "org-agent.el" folder))
    (unless (member package-lint-main-file files)
      (org-agent-lint--report "package-lint" (format "%s is missing" package-lint-main-file)))
    (unwind-protect
        (dolist (file files)
          (org-agent-lint--compile file scratch)
          (with-current-buffer (find-file-noselect file)
            (org-agent-lint--checkdoc file)
            (org-agent-lint--private file)
            (when (file-exists-p package-lint-main-file)
              (org-agent-lint--package file))))
      (delete-directory scratch t))
    (message "Emacs %s: %d Lisp files, %d findings"
             emacs-version (length files) org-agent-lint--findings)
    (kill-emacs (min 1 org-agent-lint--findings))))

;;; lint.el ends here
