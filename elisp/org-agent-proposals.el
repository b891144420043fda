;;; org-agent-proposals.el --- Keep the waiting proposals in an Org file -*- lexical-binding: t -*-

;;; Commentary:

;; This file reads and writes the Org file of the proposals that wait for the
;; user's review.
;;
;; The file is the only record, so proposals survive a restart and are shared
;; with the command line.  Deleting an entry from it withdraws the proposal.
;; Nothing in it is trusted: a plan is decided again before it is applied.
;;
;; A proposal whose entry has changed or gone is moved to a second file.  It
;; waits again if the entry comes back as it was, as after `git stash pop'.

;;; Code:

(require 'cl-lib)
(require 'org-agent-core)
(require 'org-agent-escape)
(require 'org-agent-home)
(require 'org-agent-journal)

(defconst org-agent-proposals--format 1
  "The version of the file's format.")

(defconst org-agent-proposals--most-withdrawn 200
  "How many withdrawn proposals are kept, in case their entries come back.")

(defvar org-agent-proposals-changed-hook nil
  "Run after this Emacs has changed the waiting proposals.")

(defvar org-agent-proposals-accepting nil
  "The ids of the proposals that are being applied, or are next to be.")

(defvar org-agent-proposals--steps nil
  "The proposals that are accepted as one step, as (ID . STEP).")

(defvar org-agent-proposals--known nil
  "The cache of decoded proposals: for each file, a table keyed by entry text.")

(defvar org-agent-proposals--last nil
  "The last entries of each file, as (WITHDRAWN STAMP . ENTRIES).")

(defun org-agent-proposals--file (&optional withdrawn)
  "Return the name of this host's file of proposals that wait, or are WITHDRAWN."
  (format "home:memory/proposals/%s%s.org" (org-agent-machine-name) (if withdrawn ".withdrawn" "")))

(defun org-agent-proposals--text (proposal)
  "Return PROPOSAL as an Org entry."
  (concat "* " (org-agent-escape-title (org-agent-journal-title proposal))
          (org-agent-escape-private-tag proposal)
          "\n"
          (org-agent-escape-quote
           (string-join (cons (plist-get proposal :why) (plist-get proposal :summary)) "\n"))
          ":PROPOSAL:\n" (org-agent-escape-quote (org-agent-encode proposal)) ":END:\n"))

(defun org-agent-proposals--decode (text)
  "Return the proposal in TEXT, an entry of the file, or nil."
  (when (string-match "^:PROPOSAL:\r?\n" text)
    (ignore-error json-error
      (org-agent-decode
       (org-agent-escape-unquote
        (substring text (match-end 0) (string-search "\n" text (match-end 0))))))))

(defun org-agent-proposals--read (&optional withdrawn)
  "Return each entry of the file of proposals as (PROPOSAL . TEXT).
With WITHDRAWN, read the file of those that were withdrawn.
PROPOSAL is nil for what cannot be read, which is kept as it is."
  (with-temp-buffer
    (insert "\n" (or (org-agent-home-read (org-agent-proposals--file withdrawn)) ""))
    (goto-char (point-min))
    (when (and (re-search-forward "^#\\+ORG_AGENT_FORMAT: \\([0-9]+\\)" 200 t)
               (> (string-to-number (match-string 1)) org-agent-proposals--format))
      (user-error "%s was written by a newer org-agent; please upgrade"
                  (org-agent-path (org-agent-proposals--file withdrawn))))
    (let ((before (alist-get withdrawn org-agent-proposals--known))
          (known (make-hash-table :test #'equal))
          entries)
      (setf (alist-get withdrawn org-agent-proposals--known) known)
      (goto-char (point-min))
      (while (search-forward "\n* " nil t)
        (let* ((start (1+ (match-beginning 0)))
               (end (if (search-forward "\n* " nil t) (1+ (match-beginning 0)) (point-max)))
               (text (buffer-substring start end))
               (proposal (or (and before (gethash text before)) (org-agent-proposals--decode text))))
          (push (cons (puthash text proposal known) text) entries)
          (goto-char (1- end))))
      (nreverse entries))))

(defun org-agent-proposals--stamp (withdrawn)
  "Return a value that differs after a write of the waiting or WITHDRAWN proposals."
  (let* ((path (org-agent-path (org-agent-proposals--file withdrawn)))
         (attributes (file-attributes (file-chase-links path))))
    (list path (file-attribute-inode-number attributes) (file-attribute-size attributes)
          (file-attribute-status-change-time attributes))))

(defun org-agent-proposals--entries (&optional withdrawn)
  "Return what `org-agent-proposals--read' does for WITHDRAWN, but from a cache."
  (let ((stamp (org-agent-proposals--stamp withdrawn)))
    (unless (equal stamp (car (alist-get withdrawn org-agent-proposals--last)))
      (setf (alist-get withdrawn org-agent-proposals--last)
            (cons stamp (org-agent-proposals--read withdrawn))))
    (cdr (alist-get withdrawn org-agent-proposals--last))))

(defun org-agent-proposals--change (function &optional withdrawn)
  "Rewrite the file of proposals with the result of FUNCTION on its entries.
With WITHDRAWN, rewrite the file of those that were withdrawn."
  (org-agent-home-with-lock
    ;; The cache is not trusted here, where a stale one would lose a proposal.
    (let* ((old (org-agent-proposals--read withdrawn))
           (new (funcall function old)))
      (org-agent-home-write
       (org-agent-proposals--file withdrawn)
       (apply #'concat (format "#+TITLE: %s proposals\n#+ORG_AGENT_FORMAT: %d\n\n"
                               (if withdrawn "Withdrawn" "Waiting") org-agent-proposals--format)
              (mapcar #'cdr new)))
      (setf (alist-get withdrawn org-agent-proposals--last)
            (and (seq-every-p (lambda (entry) (memq entry old)) new)
                 (cons (org-agent-proposals--stamp withdrawn) new)))))
  (unless withdrawn (run-hooks 'org-agent-proposals-changed-hook)))

(defun org-agent-proposals (&optional withdrawn)
  "Return the proposals that wait for the Org directory, the oldest first.
With WITHDRAWN, return those that were lately withdrawn instead."
  (let ((directory (org-agent-directory)))
    (seq-filter (lambda (proposal) (equal (plist-get proposal :directory) directory))
                (mapcar #'car (org-agent-proposals--entries withdrawn)))))

(defun org-agent-proposals--entry (proposal)
  "Return PROPOSAL as an element of `org-agent-proposals--read'."
  (let ((kept (list :directory (org-agent-directory))))
    (dolist (key '(:id :key :skill :why :cause :verdict :reasons :summary :private :derived
                       :plan :memo :options))
      (setq kept (append kept (list key (plist-get proposal key)))))
    (cons kept (org-agent-proposals--text kept))))

(defun org-agent-proposals-add (proposal)
  "Keep PROPOSAL and return non-nil, unless one with the same edits waits."
  (org-agent-home-with-lock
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
  (org-agent-home-with-lock
    (when (seq-some (lambda (entry) (equal (plist-get (car entry) :id) id))
                    (org-agent-proposals--entries))
      (org-agent-proposals--change (apply-partially #'org-agent-proposals--without (list id))))))

(defun org-agent-proposals--without (ids entries)
  "Return ENTRIES without those of the proposals with IDS."
  (seq-remove (lambda (entry) (member (plist-get (car entry) :id) ids)) entries))

(defun org-agent-proposals-join (proposals)
  "Have PROPOSALS, which are about to be accepted, count as one step for undo."
  (let ((step (format-time-string "%s%6N")))
    (dolist (proposal proposals)
      (setf (alist-get (plist-get proposal :id) org-agent-proposals--steps nil nil #'equal) step))))

(defun org-agent-proposals-for-record (order)
  "Return more fields for the record of ORDER, if it was accepted in the review.
That is its :step, and as :proposal what it needs to wait again."
  (when-let* (((plist-get order :seen))
              (id (plist-get order :id))
              (proposal (seq-find (lambda (waiting) (equal (plist-get waiting :id) id))
                                  (org-agent-proposals))))
    (list :step (prog1 (cdr (assoc id org-agent-proposals--steps))
                  (setq org-agent-proposals--steps (assoc-delete-all id org-agent-proposals--steps)))
          :proposal (cl-loop for key in '(:key :cause :verdict :reasons :derived :options)
                             append (list key (plist-get proposal key))))))

(defun org-agent-proposals-next-id (id)
  "Return the id under which the proposal ID waits again after its undo."
  (concat (substring id 0 (max 0 (- (length id) 8))) (substring (md5 id) 0 8)))

(defun org-agent-proposals-bring-back (record)
  "Have the plan in RECORD, which is undone, wait again if it was a proposal."
  (when-let* ((kept (plist-get record :proposal)))
    (org-agent-proposals-add
     (append (list :id (org-agent-proposals-next-id (plist-get record :id))) kept record))))

(defun org-agent-proposals-withdraw (proposals)
  "Withdraw PROPOSALS, whose entries have changed or gone."
  (when proposals
    (org-agent-home-with-lock
      (dolist (proposal proposals)
        (org-agent-journal-record proposal "withdrawn" "Its entry was changed meanwhile."))
      (org-agent-proposals--change
       (lambda (entries) (last (append entries (mapcar #'org-agent-proposals--entry proposals))
                               (max (length proposals) org-agent-proposals--most-withdrawn)))
       t)
      (org-agent-proposals--change
       (apply-partially #'org-agent-proposals--without
                        (mapcar (lambda (proposal) (plist-get proposal :id)) proposals))))))

(defun org-agent-proposals-edits (proposal)
  "Return the edits of PROPOSAL as plists."
  (plist-get (ignore-error json-error (org-agent-decode (plist-get proposal :plan))) :edits))

(defun org-agent-proposals-members (proposal)
  "Return the targets of the entries for the new project in PROPOSAL, or nil.
The project is a heading that its first edit makes."
  ;; Hundreds may be asked about at a key, and most need not be decoded.
  (when-let* (((string-search "\"new\"" (or (plist-get proposal :plan) "")))
              (edits (org-agent-proposals-edits proposal))
              ((equal (plist-get (car edits) :op) "insert"))
              (made (list :new (plist-get (car edits) :as))))
    (cl-loop for edit in edits
             when (equal (plist-get edit :to) made) collect (plist-get edit :target))))

(defun org-agent-proposals-project-title (proposal)
  "Return the title of the new project in PROPOSAL, without a statistics cookie."
  (string-trim (replace-regexp-in-string
                "\\[[0-9]*[/%][0-9]*\\]" "" (plist-get (car (org-agent-proposals-edits proposal)) :title))))

(defun org-agent-proposals-member-p (target members)
  "Return non-nil if TARGET names the same entry as one of the targets MEMBERS."
  (seq-some (lambda (member)
              (seq-every-p (lambda (key) (equal (plist-get member key) (plist-get target key)))
                           '(:hash :file :olp)))
            members))

(defun org-agent-proposals-subject (proposal)
  "Return a key for PROPOSAL made of its skill, its entry and its first edit.
Of several headings that may be made in one place, it has the title too."
  (let* ((edit (car (org-agent-proposals-edits proposal)))
         (target (plist-get edit :target)))
    (list (plist-get proposal :skill) (plist-get target :file) (plist-get target :olp)
          (plist-get edit :op) (and (plist-get edit :as) (plist-get edit :title)))))

(defun org-agent-proposals-restore (proposals)
  "Have the withdrawn PROPOSALS wait again, as their entries are back.
Each replaces what its skill has proposed for that entry since, as the user
may have amended it."
  (when proposals
    (org-agent-home-with-lock
      (let ((subjects (mapcar #'org-agent-proposals-subject proposals)))
        (dolist (proposal proposals)
          (org-agent-journal-record proposal "proposed" "Its entry is back as it was."))
        (org-agent-proposals--change
         (lambda (entries)
           (append (seq-remove (lambda (entry)
                                 (and (equal (plist-get (car entry) :directory) (org-agent-directory))
                                      (member (org-agent-proposals-subject (car entry)) subjects)))
                               entries)
                   (mapcar #'org-agent-proposals--entry proposals))))
        (org-agent-proposals--change
         (apply-partially #'org-agent-proposals--without
                          (mapcar (lambda (proposal) (plist-get proposal :id)) proposals))
         t)))))

(provide 'org-agent-proposals)
;;; org-agent-proposals.el ends here
