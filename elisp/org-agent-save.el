;;; org-agent-save.el --- Save so that each entry is always on disk -*- lexical-binding: t -*-

;;; Commentary:

;; Only a buffer that had no unsaved changes of the user's is saved.
;;
;; When an entry moves, the buffer that lost it has a debt: it waits until the
;; buffer that gained it is saved.  Where it cannot wait, because two files
;; each gained from the other or because the user saves it, the gained text is
;; sheltered: added at the end of the gainer's file, until that is saved too.

;;; Code:

(require 'cl-lib)
(require 'org-agent-change)
(require 'org-agent-home)

(cl-defstruct (org-agent-debt (:constructor org-agent-debt--make) (:copier nil))
  "The buffer LOSER waits for TEXT to be saved in the file GAINER."
  plan loser gainer coding text
  (stranded nil :documentation "Whether the gainer's buffer was given up unsaved."))

(defvar org-agent-save--debts nil
  "The debts that are not yet paid.")

(defvar org-agent-save--due nil
  "The buffers to save as soon as they have no debt, as (BUFFER TICK REMOVE).
A buffer that the user has changed since TICK is theirs to save.  REMOVE is
as in `org-agent-part-remove'.")

(defvar org-agent-save--saving nil
  "The buffer that is being saved here, rather than by the user.")

(defvar org-agent-save-saved-hook nil
  "Functions called in a buffer that a change touched, once it is saved.")

;;;; Who gains from whom

(defun org-agent-save--balance (part)
  "Return a table of how many times PART gained or lost each title and line."
  (let ((balance (make-hash-table :test #'equal)))
    (with-current-buffer (org-agent-part-buffer part)
      (dolist (hunk (org-agent-part-hunks part))
        (cl-loop for (side sign) in '((:old -1) (:new 1)) do
                 (dolist (line (split-string (plist-get hunk side) "\n" t))
                   (cond ((org-agent-outline-stars line)
                          (cl-incf (gethash (org-agent-outline-title line) balance 0) sign))
                         ((not (string-match-p "\\`[ \t]*\\(?::[[:alpha:]]+:[ \t]*\\)?\\'" line))
                          (cl-incf (gethash (string-trim line) balance 0) sign)))))))
    balance))

(defun org-agent-save-moves (parts)
  "Return (LOSER . GAINER) for each pair of PARTS between which text moved.
The text itself is asked as well as the plan, since a hook may move an entry."
  (when (cdr parts)
    (let ((balances (mapcar #'org-agent-save--balance parts)))
      (cl-loop for loser in parts for lost in balances nconc
               (cl-loop for gainer in parts for gained in balances
                        when (and (not (eq loser gainer))
                                  (or (member (cons (org-agent-part-buffer loser)
                                                    (org-agent-part-buffer gainer))
                                              org-agent-change-moves)
                                      (cl-loop for line being the hash-keys of lost
                                               using (hash-values count)
                                               thereis (and (< count 0)
                                                            (> (gethash line gained 0) 0)))))
                        collect (cons loser gainer))))))

(defun org-agent-save-gain (part)
  "Return the text that PART gained, with any new entry whole."
  (with-current-buffer (org-agent-part-buffer part)
    (org-with-wide-buffer
     (mapconcat (lambda (hunk)
                  (let ((text (buffer-substring-no-properties
                               (plist-get hunk :at)
                               (if (org-agent-outline-headings (plist-get hunk :new))
                                   (org-agent-outline-next (org-agent-hunk-end hunk))
                                 (org-agent-hunk-end hunk)))))
                    (if (string-match-p "\\(?:\\`\\|\n\\)\\'" text) text (concat text "\n"))))
                (org-agent-part-hunks part) ""))))

;;;; One file

(defun org-agent-save--make-folder (path)
  "Make the folder of PATH."
  (unless (file-directory-p (file-name-directory path))
    (make-directory (file-name-directory path) t)))

(defun org-agent-save-rescue-path (path)
  "Return where a copy of the file at PATH is kept while it is written in place."
  (expand-file-name (concat "rescue/" (md5 path nil nil 'utf-8) "-" (file-name-nondirectory path))
                    org-agent-home))

(defun org-agent-save--replaceable-p (path)
  "Return non-nil if a new file can take the place of PATH and be the same to all."
  (let ((attributes (file-attributes path)))
    (or (not attributes)
        (and (not (file-attribute-type attributes))
             (= (file-attribute-link-number attributes) 1)
             (eql (file-attribute-user-id attributes) (user-uid))
             (file-writable-p (file-name-directory path))))))

(defun org-agent-save--select-coding (&rest arguments)
  "Return the coding that the file has; refuse rather than change it.
For another buffer, which a hook writes, pass ARGUMENTS on to Emacs."
  (if (not (eq (current-buffer) org-agent-save--saving))
      (apply #'select-safe-coding-system arguments)
    (let ((coding (org-agent-visit-coding)))
      (unless (eq (coding-system-type coding) 'utf-8)
        (org-agent-visit-check-coding (buffer-name) (buffer-string)))
      coding)))

(defun org-agent-save--write ()
  "Save the current buffer, with its hooks, so that a crash cannot cut it short."
  (let* ((path buffer-file-name)
         (require-final-newline nil)
         (file-precious-flag (org-agent-save--replaceable-p path))
         (rescue (and (not file-precious-flag) (org-agent-save-rescue-path path)))
         (select-safe-coding-system-function #'org-agent-save--select-coding))
    (unless (verify-visited-file-modtime)
      (org-agent-refuse "it changed on disk meanwhile"))
    (org-agent-save--make-folder path)
    (when rescue
      (org-agent-home-make-directory (file-name-directory rescue))
      (copy-file path rescue t))
    (save-buffer)
    (when rescue (delete-file rescue))))

(defun org-agent-save--delete (folders)
  "Delete the file of the current buffer, and those of FOLDERS that are then empty."
  (unless (verify-visited-file-modtime)
    (org-agent-refuse "it changed on disk meanwhile"))
  (delete-file buffer-file-name)
  (set-buffer-modified-p nil)
  (set-visited-file-modtime)
  (dolist (folder (and (listp folders) folders))
    (when (directory-empty-p folder) (delete-directory folder))))

(defun org-agent-save--buffer (buffer remove)
  "Save BUFFER or, with REMOVE, delete its file.  Return a sentence if that fails."
  (with-current-buffer buffer
    (let* ((org-agent-save--saving buffer)
           (name (org-agent-name buffer-file-name))
           (stamp (visited-file-modtime))
           (problem
            (condition-case failure
                (ignore (cond (remove (org-agent-save--delete remove))
                              ((string-prefix-p "home:" name)
                               (org-agent-with-home-lock
                                 (with-file-modes #o700 (org-agent-save--write))))
                              (t (org-agent-save--write))))
              ((error quit) (org-agent-refusal-reason failure)))))
      (if (and problem (equal stamp (visited-file-modtime))
               (or (buffer-modified-p) (not (file-exists-p buffer-file-name))))
          (format "%s could not be saved: %s" name problem)
        (when problem (org-agent-log "A hook failed after %s was saved: %s" name problem))
        (org-agent-save--saved)
        nil))))

;;;; Debts

(defun org-agent-save--shelter (debt)
  "Pay DEBT by adding its text at the end of the gainer's file on disk."
  (let* ((path (org-agent-debt-gainer debt))
         (buffer (org-agent-visit-buffer path))
         (current (and buffer (verify-visited-file-modtime buffer)))
         (coding (org-agent-debt-coding debt))
         (fresh (not (file-exists-p path)))
         ;; Encoding puts a byte order mark first, which must not be repeated.
         (bytes (substring (encode-coding-string (concat "\n\n" (org-agent-debt-text debt)) coding)
                           (if fresh 0 (length (encode-coding-string "\n" coding)))))
         (coding-system-for-write 'no-conversion)
         (create-lockfiles nil))
    (org-agent-save--make-folder path)
    (with-temp-buffer (write-region bytes nil path t 'silent))
    (when current
      (with-current-buffer buffer
        (if (buffer-modified-p) (set-visited-file-modtime) (revert-buffer t t t))))
    (org-agent-save--forgive (lambda (other)
                               (and (equal (org-agent-debt-gainer other) path)
                                    (eq (org-agent-debt-text other) (org-agent-debt-text debt)))))))

(defun org-agent-save--forgive (predicate)
  "Drop the debts that satisfy PREDICATE."
  (setq org-agent-save--debts (seq-remove predicate org-agent-save--debts)))

(defun org-agent-save--debts-of (buffer)
  "Return the debts for which BUFFER waits."
  (seq-filter (lambda (debt) (eq (org-agent-debt-loser debt) buffer)) org-agent-save--debts))

(defun org-agent-save--creditor (debt)
  "Return the buffer whose saving would pay DEBT, or nil."
  (and (not (org-agent-debt-stranded debt)) (get-file-buffer (org-agent-debt-gainer debt))))

(defun org-agent-save--saved ()
  "Note that the current buffer is now as its file."
  (org-agent-save--forgive (lambda (debt) (or (eq (org-agent-save--creditor debt) (current-buffer))
                                              (eq (org-agent-debt-loser debt) (current-buffer)))))
  (setq org-agent-save--due (assq-delete-all (current-buffer) org-agent-save--due))
  (org-agent-save-watch 'stop)
  (run-hooks 'org-agent-save-saved-hook))

(defun org-agent-save--deadlocked ()
  "Return a debt among due buffers that wait only for each other, or nil."
  (let ((stuck (mapcar #'car org-agent-save--due))
        freed)
    (while (setq freed (seq-find (lambda (buffer)
                                   (seq-some (lambda (debt)
                                               (not (memq (org-agent-save--creditor debt) stuck)))
                                             (org-agent-save--debts-of buffer)))
                                 stuck))
      (setq stuck (remq freed stuck)))
    ;; Each of these waits for another, so following the debts leads into a ring.
    (let ((buffer (car stuck)) seen)
      (while (and buffer (not (memq buffer seen)))
        (push buffer seen)
        (setq buffer (org-agent-save--creditor (car (org-agent-save--debts-of buffer)))))
      (car (org-agent-save--debts-of buffer)))))

(defun org-agent-save-due (&optional written)
  "Save each due buffer that has no debt; return a sentence for each failure.
WRITTEN is called after each write to the disk."
  (let (problems next)
    (while (progn
             (setq org-agent-save--due
                   (seq-filter (pcase-lambda (`(,buffer ,tick))
                                 (and (buffer-live-p buffer)
                                      (= tick (buffer-chars-modified-tick buffer))))
                               org-agent-save--due))
             (setq next (or (seq-find (lambda (due) (not (org-agent-save--debts-of (car due))))
                                      org-agent-save--due)
                            (org-agent-save--deadlocked))))
      (let* ((buffer (if (consp next) (car next) (org-agent-debt-loser next)))
             (problem (if (consp next)
                          (org-agent-save--buffer buffer (nth 2 next))
                        (condition-case failure
                            (progn (org-agent-save--shelter next) nil)
                          (error (format "%s could not be saved: %s"
                                         (org-agent-name (org-agent-debt-gainer next))
                                         (org-agent-refusal-reason failure)))))))
        (cond (problem (push problem problems)
                       (setq org-agent-save--due (assq-delete-all buffer org-agent-save--due)))
              (written (funcall written)))))
    (nreverse problems)))

;;;; The user's own saves

(defun org-agent-save--before ()
  "Shelter what the current buffer lost, as the user is about to save it."
  (unless (eq org-agent-save--saving (current-buffer))
    (dolist (debt (org-agent-save--debts-of (current-buffer)))
      (org-agent-guard "Keeping a copy of a moved entry"
        (org-agent-quietly (org-agent-save--shelter debt))))))

(defun org-agent-save--after ()
  "Save the buffers that waited for the current one, which the user has saved."
  (unless (eq org-agent-save--saving (current-buffer))
    (org-agent-guard "Saving a file that lost an entry"
      (org-agent-save--saved)
      (unless org-agent-save--saving
        (dolist (problem (org-agent-quietly (org-agent-save-due)))
          (message "org-agent: %s" problem))))))

(defun org-agent-save--reverted ()
  "Note that the unsaved text of the current buffer is given up.
Its file has what it lost, but will never get what it gained."
  (dolist (debt org-agent-save--debts)
    (when (eq (org-agent-save--creditor debt) (current-buffer))
      (setf (org-agent-debt-stranded debt) t)))
  (org-agent-save--forgive (lambda (debt) (eq (org-agent-debt-loser debt) (current-buffer)))))

(defun org-agent-save-watch (&optional stop)
  "Watch the current buffer until it is saved or, with STOP, no longer."
  (cl-loop for (hook function) in '((before-save-hook org-agent-save--before)
                                    (after-save-hook org-agent-save--after)
                                    (after-revert-hook org-agent-save--reverted)
                                    (kill-buffer-hook org-agent-save--reverted))
           do (put function 'permanent-local-hook t)
           (if stop (remove-hook hook function t) (add-hook hook function nil t))))

;;;; A change

(defun org-agent-save--clean-p (part)
  "Return non-nil if the buffer of PART held no unsaved change of the user's."
  (or (not (org-agent-part-modified part))
      (org-agent-part-remove part)
      (eql (org-agent-part-tick part) (cadr (assq (org-agent-part-buffer part) org-agent-save--due)))))

(defun org-agent-save-parts (plan parts moves &optional except)
  "Save what may be saved of PARTS, and return a sentence for each failure.
MOVES is from `org-agent-save-moves'.  Earlier debts of the PLAN with this id
are void, since it is being reversed.  The buffer EXCEPT is left to the user.
The change is kept from the first write on, or if nothing failed."
  (let ((debts org-agent-save--debts)
        (due (copy-sequence org-agent-save--due))
        (gains (mapcar (lambda (part) (and (rassq part moves) (cons part (org-agent-save-gain part))))
                       parts))
        written)
    (org-agent-save--forgive (lambda (debt) (equal (org-agent-debt-plan debt) plan)))
    (pcase-dolist (`(,loser . ,gainer) moves)
      (with-current-buffer (org-agent-part-buffer gainer)
        (push (org-agent-debt--make :plan plan :loser (org-agent-part-buffer loser)
                                    :gainer buffer-file-name :coding (org-agent-visit-coding)
                                    :text (alist-get gainer gains))
              org-agent-save--debts)))
    ;; Where no debt decides, the file that grew most is saved first.
    (dolist (part (seq-sort-by (lambda (part) (- (buffer-size (org-agent-part-buffer part))
                                                 (org-agent-part-size part)))
                               #'< parts))
      (with-current-buffer (org-agent-part-buffer part)
        (let ((clean (org-agent-save--clean-p part)))
          (org-agent-save-watch)
          (setq org-agent-save--due (assq-delete-all (current-buffer) org-agent-save--due))
          (when (and clean (not (eq (current-buffer) except)))
            (push (list (current-buffer) (buffer-chars-modified-tick) (org-agent-part-remove part))
                  org-agent-save--due)))))
    (let ((problems (org-agent-save-due (lambda () (setq written t) (org-agent-change-keep)))))
      (if (or written (not problems))
          (org-agent-change-keep)
        (setq org-agent-save--debts debts
              org-agent-save--due due))
      problems)))

(provide 'org-agent-save)
;;; org-agent-save.el ends here
