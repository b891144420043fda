;;; demo.el --- A first capture, to try or to watch -*- lexical-binding: t; no-byte-compile: t -*-

;; Started by scripts/demo, which makes the temporary folder that ORG_AGENT_DEMO names.

(defconst org-agent-demo--scratch
  (file-name-as-directory
   (file-truename (or (getenv "ORG_AGENT_DEMO") (error "Start the demo with `make demo'")))))

(setq user-emacs-directory (concat org-agent-demo--scratch "emacs/")
      load-prefer-newer t
      inhibit-startup-screen t
      extended-command-suggest-shorter nil
      make-backup-files nil)
(defvar native-comp-deferred-compilation)
(defvar native-comp-jit-compilation)
(setq native-comp-deferred-compilation nil
      native-comp-jit-compilation nil)

;; Debian's epc is loaded from source, and would fill the screen with notes on old names.
(let ((inhibit-message t) (message-log-max nil))
  (require 'epc))

(require 'org)
(require 'org-capture)
(require 'org-agent)

(defconst org-agent-demo--note "Order brake pads by Friday")

(defconst org-agent-demo--guide "\
This is a temporary Org tree, removed when you leave with C-x C-c.
  C-c C-c                finish the capture; a notice says where it could go
  M-x org-agent-review   see the proposal, and press  a  to accept it
  M-x org-agent-undo     take it back
  M-x org-agent-journal  read what happened
  C-c c t                capture something of your own")

(defun org-agent-demo--start ()
  "Set Org up for the demo tree, and turn the agent on."
  (setq org-directory (concat org-agent-demo--scratch "org/")
        default-directory org-directory
        org-default-notes-file (concat org-directory "inbox.org")
        org-agenda-files (mapcar #'expand-file-name
                                 '("inbox.org" "projects.org" "areas.org" "someday.org"))
        org-refile-targets '((org-agenda-files :maxlevel . 1))
        org-bookmark-names-plist nil
        org-agent-show-welcome nil
        org-capture-templates '(("t" "Task" entry (file "inbox.org") "* TODO %?")))
  (when-let* ((kernel (getenv "ORG_AGENT_DEMO_KERNEL")))
    (setq org-agent-kernel-command (list kernel)))
  (org-agent-mode 1))

(defun org-agent-demo--capture ()
  "Open a capture with the note typed in."
  (org-capture nil "t")
  (insert org-agent-demo--note))

(defun org-agent-demo-try ()
  "Leave the user in a capture, with the keys to press in sight."
  (org-agent-demo--start)
  (global-set-key (kbd "C-c c") #'org-capture)
  (when (< (frame-height) 50)
    (push '("\\`\\*org-agent review" display-buffer-same-window) display-buffer-alist))
  (find-file "projects.org")
  (with-current-buffer (get-buffer-create "*Demo*")
    (insert org-agent-demo--guide)
    (goto-char (point-min))
    (special-mode)
    (setq mode-line-format nil)
    ;; Org gives a capture the whole frame; `no-delete-other-windows' is not always heeded.
    (let ((show (apply-partially
                 #'display-buffer-in-side-window (current-buffer)
                 '((side . top) (window-height . 7)
                   (window-parameters (no-delete-other-windows . t) (no-other-window . t))))))
      (funcall show)
      (add-hook 'org-capture-mode-hook show)))
  (org-agent-demo--capture)
  (run-with-timer 0.1 nil #'message nil))

;;;; The same story with no terminal

(defun org-agent-demo--say (format-string &rest arguments)
  "Print a line made of FORMAT-STRING and ARGUMENTS."
  (princ (concat (apply #'format format-string arguments) "\n")))

(defun org-agent-demo--await (what test)
  "Wait until TEST returns non-nil, or fail for want of WHAT."
  (let ((limit (+ (float-time) 90)))
    (while (not (funcall test))
      (when (> (float-time) limit)
        (with-current-buffer (get-buffer-create org-agent-log-buffer)
          (princ (buffer-string)))
        (error "The demo waited in vain for %s" what))
      (accept-process-output nil 0.05))))

(defun org-agent-demo--tree ()
  "Return the name and bytes of each Org file in the tree, as saved."
  (mapcar (lambda (file)
            (with-temp-buffer
              (insert-file-contents-literally file)
              (cons (file-relative-name file org-directory) (buffer-string))))
          (directory-files-recursively org-directory "\\`[^.#].*\\.org\\(_archive\\)?\\'")))

(defun org-agent-demo--diff (before)
  "Print how the saved tree differs from BEFORE, a value of `org-agent-demo--tree'."
  (pcase-dolist (`(,name . ,_) (org-agent-demo--tree))
    (let ((old (concat org-agent-demo--scratch "before"))
          (coding-system-for-write 'binary))
      (write-region (or (cdr (assoc name before)) "") nil old nil 'silent)
      (with-temp-buffer
        (call-process "diff" nil t nil "-u" "-L" (concat "a/" name) "-L" (concat "b/" name)
                      old (expand-file-name name org-directory))
        (princ (buffer-string))))))

(defun org-agent-demo-tell ()
  "Capture, review, accept and undo, printing each step.  Fail if one goes wrong."
  (setq inhibit-message t)
  (org-agent-demo--start)
  (org-agent-demo--say "1. Capture: %s\n" org-agent-demo--note)
  (org-agent-demo--capture)
  (org-capture-finalize)
  (run-hooks 'post-command-hook)
  (let ((captured (org-agent-demo--tree)))
    (org-agent-demo--await "a proposal" #'org-agent-proposals)
    (org-agent-review)
    (set-buffer (window-buffer))
    (org-agent-demo--await "the diff" (lambda () (string-search "DEADLINE" (buffer-string))))
    (org-agent-demo--say "2. M-x org-agent-review\n\n%s\n" (string-trim (buffer-string)))
    (org-agent-review-accept)
    (org-agent-demo--await
     "the edit" (lambda () (and (not (org-agent-proposals))
                                (not (equal captured (org-agent-demo--tree))))))
    (org-agent-demo--say "3. Accepted. The files have changed:\n")
    (org-agent-demo--diff captured)
    (org-agent-undo)
    (org-agent-demo--await "the undo" (lambda () (equal captured (org-agent-demo--tree))))
    (org-agent-demo--say "\n4. M-x org-agent-undo: every file is back, byte for byte.")
    (org-agent-mode -1)))

;;; demo.el ends here
