;;; suggest.el --- A suggestion over EPC, against Org's list of targets -*- lexical-binding: t; no-byte-compile: t -*-

;; Run by suggest.py, in the Org directory.  Prints medians in seconds.

(require 'org-agent)
(require 'org-agent-refile)
(require 'org-refile)

(defun bench-suggest--seconds (function)
  (let ((start (float-time)))
    (funcall function)
    (- (float-time) start)))

(defun bench-suggest--median (times)
  (nth (/ (length times) 2) (sort (copy-sequence times) #'<)))

(defun bench-suggest--ask ()
  "Ask as `org-agent-refile' does, for the entry at point."
  (let ((said (org-agent-refile-ask-now "suggest" (org-agent-position) :memo)))
    (unless (length= (plist-get said :places) 5) (error "Not five places: %S" said))))

(defun bench-suggest--rest (kernel)
  "Wait until the process KERNEL has stopped learning in the background."
  (let ((used (lambda () (float-time (alist-get 'time (process-attributes (process-id kernel))))))
        (before -1))
    (while (> (- (funcall used) before) 0.05)
      (setq before (funcall used))
      (let ((end (+ (float-time) 4)))
        (while (< (float-time) end) (accept-process-output nil 0.1))))))

(defun bench-suggest ()
  (setq org-directory default-directory
        org-agenda-files (directory-files-recursively org-directory "\\.org\\'")
        org-refile-targets '((org-agenda-files :maxlevel . 3))
        org-agent-kernel-command (list (getenv "BENCH_PYTHON") "-m" "org_agent")
        enable-local-variables nil
        large-file-warning-threshold nil
        vc-handled-backends nil)
  (org-agent-mode 1)
  (org-agent-request-now 'match '(:query "none"))
  (let ((org-inhibit-startup t)
        (uniquify-buffer-name-style nil)
        (gc-cons-threshold 100000000))
    (dolist (file org-agenda-files)
      (find-file-noselect file)
      (accept-process-output)))
  (garbage-collect)
  (with-current-buffer (find-file-noselect "inbox.org")
    (goto-char (point-min))
    (bench-suggest--ask)
    (bench-suggest--rest org-agent-link--process)
    (let ((targets (length (org-refile-get-targets)))
          ours peer)
      ;; In turns, so that both meet the same machine.  No entry is asked for twice.
      (dotimes (_ 3)
        (push (bench-suggest--seconds #'org-refile-get-targets) peer)
        (dotimes (_ 15)
          (outline-next-heading)
          (push (bench-suggest--seconds #'bench-suggest--ask) ours)))
      (princ (format "%s %d %f %f %f\n" emacs-version targets (bench-suggest--median ours)
                     (nth 40 (sort ours #'<)) (bench-suggest--median peer)))))
  (org-agent-mode -1))

;;; suggest.el ends here
