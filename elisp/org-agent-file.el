;;; org-agent-file.el --- Read and write the agent's own files -*- lexical-binding: t -*-

;;; Commentary:

;; This file reads and writes the agent's own files by their paths, with no
;; buffer and no lock.  They are UTF-8 with Unix line ends, and only their owner
;; may read them.

;;; Code:

(defun org-agent-file-replace (path temporary)
  "Rename the file TEMPORARY to PATH, unseen by advice on `rename-file'.
To the user this is a save.  Org-roam's advice would take it for a note that
has moved, and save the buffer again in the middle of it."
  (funcall (advice--cd*r (symbol-function 'rename-file)) temporary path t))

(defun org-agent-file-make-directory (directory)
  "Make DIRECTORY and its parents, for their owner alone."
  (unless (file-directory-p directory)
    (with-file-modes #o700 (make-directory directory t))))

(defun org-agent-file-read (path)
  "Return the text of the UTF-8 file at PATH, or nil if there is none."
  (with-temp-buffer
    (condition-case nil
        (let ((coding-system-for-read 'utf-8-unix))
          (insert-file-contents path)
          (buffer-string))
      (file-missing nil))))

(defun org-agent-file-write-region (text path &optional append)
  "Write TEXT to PATH, at its end if APPEND, and do nothing else."
  (let ((coding-system-for-write 'utf-8-unix)
        (create-lockfiles nil)
        (write-region-annotate-functions nil)
        (write-region-post-annotation-function nil))
    (with-file-modes #o600 (write-region text nil path append 'silent))))

(defun org-agent-file-write (path text)
  "Make TEXT the contents of PATH, so that no reader sees half of it."
  (let ((temporary (format "%s.%s.%d.tmp" (file-name-directory path)
                           (file-name-nondirectory path) (emacs-pid))))
    (org-agent-file-make-directory (file-name-directory path))
    (condition-case failure
        (progn (org-agent-file-write-region text temporary)
               (org-agent-file-replace path temporary))
      (error (ignore-errors (delete-file temporary))
             (signal (car failure) (cdr failure))))))

(provide 'org-agent-file)
;;; org-agent-file.el ends here
