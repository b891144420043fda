;;; org-agent-write.el --- Replace the bytes of a file, or leave it as it was -*- lexical-binding: t -*-

;;; Commentary:

;; This file writes the bytes of one of the user's files, so that a failed write
;; leaves the old bytes.
;;
;; A write counts only when the bytes have been read back.  They go to a
;; temporary copy beside the file, which is then renamed over it.
;;
;; Where a renamed copy would not be the same file to everyone, as with a hard
;; link, the file is written in place.  Meanwhile the home's rescue/ holds its
;; old bytes, and the new ones by which a write that was cut short is known.

;;; Code:

(require 'cl-lib)
(require 'org-agent-file)
(require 'org-agent-home)
(require 'org-agent-visit)

(defun org-agent-write-read (path)
  "Return the bytes of the file at PATH, or nil if there is none."
  (with-temp-buffer
    (set-buffer-multibyte nil)
    (ignore-error file-missing
      (insert-file-contents-literally path)
      (buffer-string))))

(defun org-agent-write--checked (path bytes)
  "Write BYTES to PATH, and refuse unless the disk then has them."
  (let ((coding-system-for-write 'no-conversion)
        (write-region-inhibit-fsync nil)
        (write-region-annotate-functions nil)
        (create-lockfiles nil))
    ;; Under the file's own lock name, Emacs would ask about the buffer that visits it.
    (with-temp-buffer (write-region bytes nil path nil 'silent (concat path ".lock"))))
  (unless (equal bytes (org-agent-write-read path))
    (org-agent-refuse "the disk did not keep what was written")))

(defun org-agent-write--hash (path)
  "Return a short word that stands for PATH in the name of another file."
  (md5 path nil nil 'utf-8))

(defun org-agent-write--temporary (path)
  "Return the name under which the next bytes of PATH are prepared."
  (format "%s.org-agent-%s.tmp" (file-name-directory path) (org-agent-write--hash path)))

(defun org-agent-write-clean-up (path)
  "Delete the temporary file that a write of PATH has left, if any."
  (let ((temporary (org-agent-write--temporary (file-truename path))))
    (when (file-exists-p temporary) (delete-file temporary))))

(defun org-agent-write--copy-attributes (path temporary)
  "Copy PATH to TEMPORARY, and return non-nil if the copy can take its place.
Emacs cannot read extended attributes, so the system's cp does the copying."
  (let ((default-directory "/")
        (who (lambda (file)
               (let ((attributes (file-attributes file)))
                 (list (file-attribute-user-id attributes) (file-attribute-group-id attributes)
                       (file-attribute-modes attributes))))))
    (and (eql (file-nlinks path) 1)
         (eql (file-attribute-user-id (file-attributes path)) (user-uid))
         (eql 0 (ignore-error file-error (call-process "cp" nil nil nil "-a" path temporary)))
         (equal (funcall who path) (funcall who temporary)))))

;;;; Writing in place

(defun org-agent-write-rescue-path (path)
  "Return where the old bytes of PATH are kept while it is written in place."
  (let ((true (file-truename path)))
    (expand-file-name (format "rescue/%s-%s" (org-agent-write--hash true)
                              (file-name-nondirectory true))
                      org-agent-home)))

(defun org-agent-write--intent-path (path)
  "Return the file with PATH, a null byte, and the bytes being written to PATH."
  (expand-file-name (format "rescue/%s.new" (org-agent-write--hash path)) org-agent-home))

(defun org-agent-write--drop-rescue (path)
  "Delete the files in rescue/ that are about PATH."
  (delete-file (org-agent-write-rescue-path path))
  (delete-file (org-agent-write--intent-path path)))

(defun org-agent-write-restore (path)
  "Restore the old bytes of PATH if a write in place was cut short.
Return a sentence if there is something to tell.  Refuse if PATH stays cut."
  (let* ((path (file-truename path))
         (rescue (org-agent-write-rescue-path path))
         (intent (org-agent-write--intent-path path)))
    (when (or (file-exists-p rescue) (file-exists-p intent))
      (org-agent-home-with-lock
        (let* ((old (org-agent-write-read rescue))
               (intended (or (org-agent-write-read intent) ""))
               (new (and (string-search "\0" intended)
                         (substring intended (1+ (string-search "\0" intended)))))
               (now (org-agent-write-read path)))
          (prog1 (cond ((or (not old) (and now (member now (list old new)))) nil)
                       ((and now new (or (string-prefix-p now old) (string-prefix-p now new)))
                        (org-agent-write--put-back path old rescue)
                        (format "%s was cut short while it was saved, and is restored."
                                (org-agent-name path)))
                       (t (let ((kept (make-temp-name (concat rescue "."))))
                            (rename-file rescue kept)
                            (format "A save of %s did not end, and it has changed since. \
Its earlier text is kept as %s." (org-agent-name path) kept))))
            (org-agent-write--drop-rescue path)))))))

(defun org-agent-write--put-back (path old rescue)
  "Write the bytes OLD, of which RESCUE is a copy, to PATH, which is cut short."
  (let* ((buffer (org-agent-visiting-buffer path))
         (current (and buffer (verify-visited-file-modtime buffer))))
    (unwind-protect
        (condition-case failure
            (org-agent-write--checked path old)
          (error (org-agent-refuse
                  "%s is cut short (%s); its text is safe in %s, and returns once it can be written"
                  (org-agent-name path) (org-agent-refusal-reason failure) rescue)))
      (when (and current (buffer-modified-p buffer))
        (with-current-buffer buffer (set-visited-file-modtime))))))

(defun org-agent-write-restore-all ()
  "Restore each file that a write in place has cut short; return sentences."
  (let ((folder (expand-file-name "rescue" org-agent-home)))
    (cl-loop for intent in (and (file-directory-p folder)
                                (directory-files folder t "\\`[[:xdigit:]]+\\.new\\'"))
             for bytes = (or (org-agent-write-read intent) "")
             for end = (string-search "\0" bytes)
             when (and end (condition-case failure
                               (org-agent-write-restore
                                (decode-coding-string (substring bytes 0 end) 'utf-8))
                             (error (org-agent-refusal-reason failure))))
             collect it)))

(defun org-agent-write--in-place (path bytes)
  "Write BYTES into the file at PATH itself, and restore it if that fails."
  (org-agent-home-with-lock
    (let ((rescue (org-agent-write-rescue-path path)))
      (org-agent-file-make-directory (file-name-directory rescue))
      (condition-case failure
          (progn
            (with-file-modes #o600
              (org-agent-write-bytes (org-agent-write--intent-path path)
                                     (concat (encode-coding-string path 'utf-8) "\0" bytes))
              (org-agent-write-bytes rescue (org-agent-write-read path)))
            (org-agent-write--checked path bytes))
        (error (org-agent-write-restore path)
               (signal (car failure) (cdr failure))))
      ;; The file is written.  A copy that stays is dropped at the next start.
      (ignore-error file-error (org-agent-write--drop-rescue path)))))

;;;; Writing

(defun org-agent-write-bytes (path bytes &optional prepare)
  "Make BYTES the contents of the file at PATH, or signal and leave it as it was.
Its links, owner, group, modes and extended attributes stay.  PREPARE is called
just before the file changes."
  (let* ((path (file-truename path))
         (temporary (org-agent-write--temporary path))
         (new (not (file-exists-p path)))
         (inhibit-quit t)
         by-rename)
    (when-let* ((sentence (org-agent-write-restore path))) (org-agent-log "%s" sentence))
    (unwind-protect
        (progn
          (when (or new (file-writable-p (file-name-directory path)))
            (org-agent-write-clean-up path)
            (setq by-rename (or new (org-agent-write--copy-attributes path temporary)))
            ;; Before a write in place, this shows that the disk has room.
            (with-file-modes (if new (default-file-modes) #o600)
              (org-agent-write--checked temporary bytes)))
          (when prepare (funcall prepare))
          (if by-rename (org-agent-file-replace path temporary) (org-agent-write-clean-up path)))
      (ignore-error file-error (org-agent-write-clean-up path)))
    (unless by-rename (org-agent-write--in-place path bytes))))

(provide 'org-agent-write)
;;; org-agent-write.el ends here
