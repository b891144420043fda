;;; org-agent-brief.el --- Put a proposal in one line -*- lexical-binding: t -*-

;;; Commentary:

;; This file makes the line that stands for a folded proposal in the review.  It
;; counts every edit that it does not name, so that none is accepted unawares.

;;; Code:

(require 'cl-lib)
(require 'org-agent-core)
(require 'org-agent-journal)
(require 'org-agent-proposals)

(defconst org-agent-brief--sure 0.5
  "The score of a place below which it is more likely wrong than right.")

(defconst org-agent-brief--usual-reasons
  "(policy)\\'\\|\\`it is only a suggestion\\'\\|\\`no skill lets it act alone\\'"
  "Matches the reasons to ask that say no more than that the user is asked.")

(defun org-agent-brief-warnings (proposal)
  "Return the reasons of PROPOSAL that must be seen even when it is folded."
  (seq-remove (lambda (reason) (and (not (equal (plist-get proposal :verdict) "deny"))
                                    (string-match-p org-agent-brief--usual-reasons reason)))
              (plist-get proposal :reasons)))

(defun org-agent-brief-same-place-p (one other)
  "Return non-nil if the targets ONE and OTHER have the same file and path."
  (seq-every-p (lambda (key) (equal (plist-get one key) (plist-get other key))) '(:file :olp)))

(defun org-agent-brief-unsure-p (proposal edits)
  "Return non-nil if the ranker doubts where the EDITS of PROPOSAL refile to."
  (let ((chosen (seq-some (lambda (edit) (plist-get edit :to)) edits)))
    (seq-some (lambda (option) (and (org-agent-brief-same-place-p chosen (plist-get option :place))
                                    (< (or (plist-get option :score) 1) org-agent-brief--sure)))
              (plist-get proposal :options))))

(defun org-agent-brief--name (target)
  "Return the title of TARGET, or its file."
  (org-link-display-format (or (car (last (plist-get target :olp))) (plist-get target :file) "")))

(defun org-agent-brief--date (date)
  "Return the DATE of an edit with a weekday, and with its year only if another."
  (let ((time (org-time-string-to-time (substring date 0 10))))
    (concat (format-time-string (if (string-prefix-p (format-time-string "%Y") date) "%a %-d %b"
                                  "%a %-d %b %Y")
                                time)
            (substring date 10))))

(defun org-agent-brief--words (edit)
  "Return a few words for EDIT, of an entry that is refiled, or nil."
  (let ((date (plist-get edit :date)))
    (pcase (plist-get edit :op)
      ("schedule" (and date (org-agent-brief--date date)))
      ("deadline" (and date (concat "due " (org-agent-brief--date date))))
      ("set_tags" (and (not (plist-get edit :remove)) (org-make-tag-string (plist-get edit :add))))
      ("set_priority" (and (plist-get edit :priority) (format "[#%s]" (plist-get edit :priority)))))))

(defun org-agent-brief--parts (proposal edits)
  "Return (SUBJECT REST COUNT) for PROPOSAL, which has EDITS unless it is big.
SUBJECT may be shortened, REST follows it, and COUNT edits are named in neither."
  (let* ((refile (seq-find (lambda (edit) (and (equal (plist-get edit :op) "refile")
                                               (plist-get (plist-get edit :to) :file)))
                           edits))
         (entry (plist-get refile :target)))
    (if (not (plist-get entry :olp))
        (list (org-link-display-format (org-agent-journal-title proposal)) "" (length (cdr edits)))
      (let ((words (cl-loop for edit in edits
                            when (and (equal (plist-get edit :target) entry) (org-agent-brief--words edit))
                            collect it)))
        (list (org-agent-brief--name entry)
              (string-join (cons (concat " → " (truncate-string-to-width
                                                (org-agent-brief--name (plist-get refile :to))
                                                30 nil nil "…"))
                                 words)
                           "  ")
              (- (length edits) (length words) 1))))))

(defun org-agent-brief--project (proposal)
  "Return what `org-agent-brief--parts' does, if PROPOSAL is for a new project."
  (when-let* ((members (org-agent-proposals-members proposal))
              (edits (org-agent-proposals-edits proposal)))
    (list (format "New project “%s”" (org-agent-proposals-project-title proposal))
          (format " of %d %s → %s" (length members) (if (cdr members) "entries" "entry")
                  (truncate-string-to-width (org-agent-brief--name (plist-get (car edits) :target))
                                            30 nil nil "…"))
          (- (length edits) (length members) 1))))

(defun org-agent-brief (proposal edits width)
  "Return a line of about WIDTH for PROPOSAL, which has EDITS unless it is big."
  (pcase-let* ((`(,subject ,rest ,count) (or (org-agent-brief--project proposal)
                                             (org-agent-brief--parts proposal edits)))
               (maker (or (plist-get proposal :skill) ""))
               (tail (concat rest
                             (pcase count (0 nil) (1 "  (+1 edit)") (_ (format "  (+%d edits)" count)))
                             (and (string-prefix-p "caller:" maker)
                                  (concat "  from " (string-remove-prefix "caller:" maker))))))
    (concat (truncate-string-to-width subject (max 24 (- width (string-width tail))) nil nil "…") tail)))

(provide 'org-agent-brief)
;;; org-agent-brief.el ends here
