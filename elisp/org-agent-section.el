;;; org-agent-section.el --- Draw one proposal in the review -*- lexical-binding: t -*-

;;; Commentary:

;; This file inserts the text of one proposal: its edits, its reasons and its
;; diff.  A big proposal has a line for each file instead, which unfolds to the
;; edits and the diff of that file.
;;
;; The review's commands find what is at point by these text properties:
;;
;;   org-agent-proposal   the proposal, on all of its section
;;   org-agent-edit       the number of an edit, on its line
;;   org-agent-file       an element of a big proposal's :files, on its lines
;;   org-agent-edits      the numbers of a file's edits, on the file's own line

;;; Code:

(require 'cl-lib)
(require 'diff-mode)
(require 'org-agent-brief)
(require 'org-agent-commands)
(require 'org-agent-core)
(require 'org-agent-journal)
(require 'org-agent-position)
(require 'org-agent-proposals)

(defconst org-agent-section-unsafe
  "[\0-\10\13-\37\177-\u009f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\U000e0000-\U000e007f]"
  "Matches a character that controls a terminal, reorders text or hides in it.")

(defun org-agent-section-line (text face &rest properties)
  "Insert TEXT as one line in FACE, with PROPERTIES.
A character that would hide or reorder a part of it is shown by its code."
  (let ((case-fold-search nil))
    (insert (apply #'propertize
                   (concat (replace-regexp-in-string org-agent-section-unsafe
                                                     (lambda (match) (format "<U+%04X>" (aref match 0)))
                                                     (string-replace "\n" " " text) t t)
                           "\n")
                   'font-lock-face face properties))))

(defun org-agent-section--diff (diff &optional nameless)
  "Insert DIFF, which the kernel has shortened.  If NAMELESS, name no file."
  (let ((lines (split-string (or diff "") "\n" t))
        (key (substitute-command-keys "\\<org-agent-review-mode-map>\\[org-agent-review-diff]")))
    (while lines
      (let ((line (pop lines)))
        (if (and (string-match-p "\\`--- \\(?:.*\\.org\\(?:_archive\\)?\\|/dev/null\\)\\'" line)
                 (string-prefix-p "+++ " (or (car lines) "")))
            (let ((name (substring (pop lines) 4)))
              (unless nameless (org-agent-section-line name 'diff-file-header)))
          (pcase (aref line 0)
            (?\\ (org-agent-section-line
                  (format "…%s; %s shows the whole diff" (substring line 1) key) 'warning))
            (?@ (org-agent-section-line line 'diff-hunk-header))
            (?+ (org-agent-section-line line 'diff-added))
            (?- (org-agent-section-line line 'diff-removed))
            (_ (org-agent-section-line line 'diff-context))))))))

(defun org-agent-section--options (proposal)
  "Insert the places that the keys 1 to 9 choose for PROPOSAL."
  (let* ((edits (org-agent-proposals-edits proposal))
         (project (org-agent-proposals-members proposal))
         (chosen (if project (plist-get (car edits) :target)
                   (seq-some (lambda (edit) (plist-get edit :to)) edits)))
         (number 0)
         listed)
    (dolist (option (seq-take (plist-get proposal :options) 9))
      (let ((current (org-agent-brief-same-place-p chosen (plist-get option :place))))
        (setq listed (or listed current))
        (insert (if current "  → " "    ")
                (propertize (number-to-string (setq number (1+ number)))
                            'font-lock-face 'org-agent-key)
                " " (propertize (org-link-display-format (plist-get option :label))
                                'font-lock-face (and current 'bold))
                "  ")
        (org-agent-section-line (org-link-display-format (plist-get option :why)) 'shadow)))
    (when (and (> number 0) (not listed) (plist-get chosen :file))
      (insert "  →   ")
      (org-agent-section-line (org-agent-position-label chosen) 'bold))
    (when project
      (insert "    " (propertize "w" 'font-lock-face 'org-agent-key) " ")
      (org-agent-section-line "another title, or any other place" 'shadow))))

(defun org-agent-section--count (count unit)
  "Return COUNT of UNIT in words."
  (format "%d %s%s" count unit (if (= count 1) "" "s")))

(defun org-agent-section--file (file summary unfolded dropped)
  "Insert FILE, one of a big proposal whose edits have the vector SUMMARY.
If UNFOLDED, insert its edits and its diff too.  DROPPED is a hash table of
the numbers of the edits that are being dropped."
  (let* ((start (point))
         (edits (plist-get file :edits))
         (going (seq-count (lambda (edit) (gethash edit dropped)) edits)))
    (insert (if unfolded "  ▾ " "  ▸ ")
            (propertize (plist-get file :name) 'font-lock-face 'diff-file-header) "  ")
    (org-agent-section-line
     (concat (if edits (org-agent-section--count (length edits) "edit")
               "changed by the edits of other files")
             (and (> going 0) (format ", dropping %d…" going)))
     'shadow)
    (put-text-property start (point) 'org-agent-edits edits)
    (when unfolded
      (dolist (edit edits)
        (org-agent-section-line
         (concat "      " (if (< edit (length summary)) (aref summary edit) "An edit")
                 (and (gethash edit dropped) "  (dropping…)"))
         (and (gethash edit dropped) 'shadow) 'org-agent-edit edit 'wrap-prefix "        "))
      (org-agent-section--diff (plist-get file :diff) 'nameless)
      (insert "\n"))
    (put-text-property start (point) 'org-agent-file file)))

(defun org-agent-section--files (proposal unfolded dropping)
  "Insert the files of the big PROPOSAL.
For UNFOLDED and DROPPING, see `org-agent-section-insert'."
  (let ((summary (vconcat (plist-get proposal :summary)))
        (dropped (make-hash-table)))
    (dolist (edit dropping) (puthash edit t dropped))
    (dolist (file (plist-get proposal :files))
      (org-agent-section--file file summary (member (plist-get file :name) unfolded) dropped))
    (unless (plist-member proposal :diff)
      (org-agent-section-line "  Checking it against your files…" 'shadow))))

(defun org-agent-section--folded (proposal failure marked)
  "Insert PROPOSAL as one line, and then its FAILURE or else its warnings.
The line starts with a star if it is MARKED, and a ? if its place is in doubt."
  (let ((edits (and (not (org-agent-journal-big-p proposal)) (org-agent-proposals-edits proposal)))
        (denied (equal (plist-get proposal :verdict) "deny")))
    (insert (propertize (if marked "*" " ") 'font-lock-face 'org-agent-key)
            (propertize (if (org-agent-brief-unsure-p proposal edits) "? " "  ") 'font-lock-face 'warning))
    (org-agent-section-line
     (org-agent-brief proposal edits (- (window-body-width (get-buffer-window nil t)) 4))
     (and marked 'org-agent-heading))
    (when-let* ((said (if failure (list failure) (org-agent-brief-warnings proposal))))
      (org-agent-section-line
       (concat "     " (cond (failure "Not done: ") (denied "Cannot be done: ")) (string-join said "; "))
       (if (or failure denied) 'error 'warning) 'wrap-prefix "     "))))

(defun org-agent-section--whole (proposal failure marked unfolded dropping)
  "Insert PROPOSAL with its reasons and its diff.
For FAILURE, MARKED, UNFOLDED and DROPPING, see `org-agent-section-insert'."
  (let ((files (plist-get proposal :files))
        (big (org-agent-journal-big-p proposal))
        (denied (equal (plist-get proposal :verdict) "deny")))
    (when marked (insert (propertize "*  " 'font-lock-face 'org-agent-key)))
    (if big
        (org-agent-section-line
         (concat (org-agent-section--count (length (plist-get proposal :summary)) "edit")
                 (and files (concat " in " (org-agent-section--count (length files) "file"))))
         'org-agent-heading)
      (cl-loop for line in (or (plist-get proposal :summary) '("A plan")) for index from 0
               do (org-agent-section-line (concat (and (> index 0) "  ") line)
                                          (and (= index 0) 'org-agent-heading)
                                          'org-agent-edit index)))
    (when failure (org-agent-section-line (concat "  Not done: " failure) 'error))
    (org-agent-section-line (concat "  Why: " (plist-get proposal :why)) nil 'wrap-prefix "  ")
    (org-agent-section-line
     (format "  From the %s%s.  %s: %s"
             (let ((maker (or (plist-get proposal :skill) "")))
               (if (string-prefix-p "caller:" maker)
                   (concat "outside caller " (string-remove-prefix "caller:" maker))
                 (concat "skill " maker)))
             (if (plist-get proposal :derived) ", which read private text" "")
             (if denied "Cannot be done" "It asks you")
             (string-join (plist-get proposal :reasons) "; "))
     (if denied 'error 'shadow) 'wrap-prefix "  ")
    (when (plist-get proposal :options) (org-agent-section--options proposal))
    (insert "\n")
    (if (or big files)
        (org-agent-section--files proposal unfolded dropping)
      (org-agent-section--diff (plist-get proposal :diff)))
    (insert "\n")))

(cl-defun org-agent-section-insert (proposal &key failure folded marked unfolded dropping)
  "Insert PROPOSAL as one section, which may be MARKED; if FOLDED, as one line.
FAILURE says why it was not done.  In a big one, UNFOLDED names the files that
are shown in full, and DROPPING has the numbers of the edits that are to go."
  (let ((start (point)))
    (if folded
        (org-agent-section--folded proposal failure marked)
      (org-agent-section--whole proposal failure marked unfolded dropping))
    (put-text-property start (point) 'org-agent-proposal proposal)))

(provide 'org-agent-section)
;;; org-agent-section.el ends here
