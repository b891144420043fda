;;; crash.el --- What test_crashes.py runs in each Emacs -*- lexical-binding: t; no-byte-compile: t -*-

;;; Code:

(require 'plan-fixture)

(defvar crash-writes '(write-region rename-file make-symbolic-link delete-file)
  "The operations by which anything reaches the disk.")

(defvar crash-on-write #'ignore
  "Called with the name of the operation and the file after each write.")

(defun crash-handler (operation &rest arguments)
  "Do OPERATION with ARGUMENTS as usual, and call `crash-on-write' after a write."
  (let ((inhibit-file-name-handlers (cons #'crash-handler inhibit-file-name-handlers))
        (inhibit-file-name-operation operation))
    (prog1 (apply operation arguments)
      (funcall crash-on-write operation
               (nth (pcase operation ('write-region 2) ('delete-file 0) (_ 1)) arguments)))))

(put 'crash-handler 'operations crash-writes)

(defun crash-watch (function)
  "Call FUNCTION after each write from now on."
  (setq crash-on-write function)
  (push (cons "" #'crash-handler) file-name-handler-alist))

(defun crash-use (root)
  "Work on the tree and the home in the folder ROOT."
  (fixture-restart)
  (setq org-directory (expand-file-name "org" root)
        org-agent-home (expand-file-name "home" root)
        org-adapt-indentation nil
        inhibit-message t))

(defun crash-print (value)
  (princ (concat (org-agent-encode value) "\n")))

(defun crash-apply (id steps)
  (org-agent-apply (fixture-order steps :id id)))

(defun crash-at (count)
  "Die by SIGKILL right after write number COUNT.
The lock and temporary files do not count: they hold no state."
  (crash-watch (lambda (_ file)
                 (unless (string-match-p "\\(?:/lock\\|\\.tmp\\|/tmp[[:alnum:]]*\\)\\'" file)
                   (when (zerop (cl-decf count)) (signal-process (emacs-pid) 'KILL))))))

(defun crash-wait-after (name)
  "Once the Org file NAME is saved, say so and wait until a file go appears."
  (crash-watch (lambda (operation file)
                 (when (and (eq operation 'rename-file) (equal file (org-agent-path name)))
                   (princ "waiting\n" #'external-debugging-output)
                   (while (not (file-exists-p (expand-file-name "go" org-agent-home)))
                     (sleep-for 0.02))))))

(defun crash-fail-to-write (name)
  "Have the disk be full whenever the Org file NAME is written."
  (add-hook 'write-file-functions
            (lambda ()
              (when (equal buffer-file-name (org-agent-path name))
                (signal 'file-error '("Write error" "No space left on device"))))))

;;; crash.el ends here
