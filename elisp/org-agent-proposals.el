;;; org-agent-proposals.el --- The proposals that wait, kept in Org -*- lexical-binding: t -*-

;;; Commentary:

;; The file is the only record, so proposals survive a restart and are shared
;; with the command line.  Deleting an entry from it withdraws the proposal.
;; Nothing in it is trusted: a plan is decided again before it is applied.

;;; Code:

(require 'org-agent-core)
(require 'org-agent-home)
(require 'org-agent-inert)
(require 'org-agent-journal)

(defconst org-agent-proposals--format 1
  "The version of the file's format.")

(defvar org-agent-proposals-changed-hook nil
  "Run after this Emacs has changed the waiting proposals.")

(defvar org-agent-proposals--known (make-hash-table :test #'equal)
  "The proposal for the text of each entry, as the file was last read.")

(defun org-agent-proposals--file ()
  "Return the name of this host's file of proposals."
  (format "home:memory/proposals/%s.org" (org-agent-host)))

(defun org-agent-proposals--text (proposal)
  "Return PROPOSAL as an Org entry."
  (concat "* " (org-agent-inert-title (or (car (plist-get proposal :summary)) "Proposal"))
          (org-agent-inert-privacy proposal)
          "\n"
          (org-agent-inert-quote
           (string-join (cons (plist-get proposal :why) (plist-get proposal :summary)) "\n"))
          ":PROPOSAL:\n" (org-agent-inert-quote (org-agent-encode proposal)) ":END:\n"))

(defun org-agent-proposals--decode (text)
  "Return the proposal in TEXT, an entry of the file, or nil."
  (when (string-match "^:PROPOSAL:\r?\n" text)
    (ignore-error json-error
      (org-agent-decode
       (org-agent-inert-unquote
        (substring text (match-end 0) (string-search "\n" text (match-end 0))))))))

(defun org-agent-proposals--read ()
  "Return each entry of the file as (PROPOSAL . TEXT).
PROPOSAL is nil for what cannot be read, which is kept as it is."
  (with-temp-buffer
    (insert "\n" (or (org-agent-home-read (org-agent-proposals--file)) ""))
    (goto-char (point-min))
    (when (and (re-search-forward "^#\\+ORG_AGENT_FORMAT: \\([0-9]+\\)" 200 t)
               (> (string-to-number (match-string 1)) org-agent-proposals--format))
      (user-error "%s was written by a newer org-agent; please upgrade"
                  (org-agent-path (org-agent-proposals--file))))
    (let ((known org-agent-proposals--known)
          entries)
      (setq org-agent-proposals--known (make-hash-table :test #'equal))
      (goto-char (point-min))
      (while (search-forward "\n* " nil t)
        (let* ((start (1+ (match-beginning 0)))
               (end (if (search-forward "\n* " nil t) (1+ (match-beginning 0)) (point-max)))
               (text (buffer-substring start end)))
          (push (cons (puthash text (or (gethash text known) (org-agent-proposals--decode text))
                               org-agent-proposals--known)
                      text)
                entries)
          (goto-char (1- end))))
      (nreverse entries))))

(defun org-agent-proposals--change (function)
  "Replace the file's entries by the result of FUNCTION on them."
  (org-agent-with-home-lock
    (org-agent-home-write
     (org-agent-proposals--file)
     (concat (format "#+TITLE: Waiting proposals\n#+ORG_AGENT_FORMAT: %d\n\n"
                     org-agent-proposals--format)
             (mapconcat #'cdr (funcall function (org-agent-proposals--read)) ""))))
  (run-hooks 'org-agent-proposals-changed-hook))

(defun org-agent-proposals ()
  "Return the proposals that wait for the Org directory, the oldest first."
  (let ((directory (org-agent-directory)))
    (seq-filter (lambda (proposal) (equal (plist-get proposal :directory) directory))
                (mapcar #'car (org-agent-proposals--read)))))

(defun org-agent-proposals--entry (proposal)
  "Return PROPOSAL as an element of `org-agent-proposals--read'."
  (let ((kept (list :directory (org-agent-directory))))
    (dolist (key '(:id :key :skill :why :cause :verdict :reasons :summary :private :derived
                       :plan :memo :options))
      (setq kept (append kept (list key (plist-get proposal key)))))
    (cons kept (org-agent-proposals--text kept))))

(defun org-agent-proposals-add (proposal)
  "Keep PROPOSAL and return non-nil, unless one with the same edits waits."
  (org-agent-with-home-lock
    (let ((same (seq-find (lambda (other) (equal (plist-get other :key) (plist-get proposal :key)))
                          (org-agent-proposals))))
      (unless (equal (plist-get same :plan) (plist-get proposal :plan))
        (org-agent-journal-record proposal "proposed")
        (org-agent-proposals--change
         (lambda (entries) (append entries (list (org-agent-proposals--entry proposal)))))
        t))))

(defun org-agent-proposals-replace (proposal)
  "Keep PROPOSAL in place of the one with its id."
  (org-agent-proposals--change
   (lambda (entries)
     (mapcar (lambda (entry)
               (if (equal (plist-get (car entry) :id) (plist-get proposal :id))
                   (org-agent-proposals--entry proposal)
                 entry))
             entries))))

(defun org-agent-proposals-remove (id)
  "Forget the proposal ID, if it waits."
  (org-agent-with-home-lock
    (let ((itp (lambda (entry) (equal (plist-get (car entry) :id) id))))
      (when (seq-some itp (org-agent-proposals--read))
        (org-agent-proposals--change (apply-partially #'seq-remove itp))))))

(provide 'org-agent-proposals)
;;; org-agent-proposals.el ends here
