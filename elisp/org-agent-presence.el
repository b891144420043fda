;;; org-agent-presence.el --- Keep the command line out of open files -*- lexical-binding: t -*-

;;; Commentary:

;; There is no second writer.  An Emacs with the mode on lists the Org files
;; that it has open, and the command line refuses to write those.

;;; Code:

(require 'org-agent-core)
(require 'org-agent-home)

(defvar org-agent-presence--timer nil
  "The timer that will write the list.")

(defun org-agent-presence--path (&optional process)
  "Return the path of the list of PROCESS, or of the folder of all lists."
  (expand-file-name (concat "open/" process) org-agent-home))

(defun org-agent-presence--org-file (buffer)
  "Return the true name of the local Org file that BUFFER visits, or nil."
  (let ((file (buffer-local-value 'buffer-file-truename buffer)))
    (and file (string-match-p "\\.org\\(?:_archive\\)?\\'" file) (not (file-remote-p file))
         (expand-file-name file))))

(defun org-agent-presence--write ()
  "List the Org files that this Emacs has open."
  (setq org-agent-presence--timer nil)
  (org-agent-guard "Listing the open files"
    (org-agent-home-write-file
     (org-agent-presence--path (org-agent-home-process))
     (string-join (delq nil (mapcar #'org-agent-presence--org-file (buffer-list))) "\n"))))

(defun org-agent-presence--notice ()
  "Write the list soon, if the current buffer belongs in it."
  (when (and (not org-agent-presence--timer) (org-agent-presence--org-file (current-buffer)))
    (setq org-agent-presence--timer (run-at-time 0 nil #'org-agent-presence--write))))

(defun org-agent-presence-setup ()
  "Keep the list up to date."
  (add-hook 'find-file-hook #'org-agent-presence--notice)
  (add-hook 'kill-buffer-hook #'org-agent-presence--notice)
  (add-hook 'after-set-visited-file-name-hook #'org-agent-presence--notice)
  (org-agent-presence--write))

(defun org-agent-presence-teardown ()
  "Withdraw the list."
  (remove-hook 'find-file-hook #'org-agent-presence--notice)
  (remove-hook 'kill-buffer-hook #'org-agent-presence--notice)
  (remove-hook 'after-set-visited-file-name-hook #'org-agent-presence--notice)
  (when org-agent-presence--timer (cancel-timer org-agent-presence--timer))
  (setq org-agent-presence--timer nil)
  (ignore-error file-error (delete-file (org-agent-presence--path (org-agent-home-process)))))

(defun org-agent-presence-objection (path)
  "Return why PATH is not to be written, if another Emacs has it open."
  (let ((folder (org-agent-presence--path))
        (file (file-truename path)))
    (seq-some (lambda (process)
                (and (org-agent-home-other-process-p process)
                     (member file (split-string
                                   (or (org-agent-home-read-file (concat folder process)) "") "\n"))
                     (format "%s is open in a running Emacs (process %s); do it there, or close it"
                             (org-agent-name path) (nth 1 (split-string process "\\.")))))
              (and (file-directory-p folder) (directory-files folder nil "\\`[^.]")))))

(org-agent-define-part #'org-agent-presence-setup #'org-agent-presence-teardown)

(provide 'org-agent-presence)
;;; org-agent-presence.el ends here
