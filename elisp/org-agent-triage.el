;;; org-agent-triage.el --- The buffer of a sweep, with one key for each entry -*- lexical-binding: t -*-

;;; Commentary:

;; This file has the mode in which any list is swept, and the commands of the
;; keys that deal with an entry.  org-agent-sweep.el has the commands that
;; choose a list, and org-agent-sweep-clarify.el those that change an entry
;; without going on.

;;; Code:

(require 'cl-lib)
(require 'org-agent-commands)
(require 'org-agent-core)
(require 'org-agent-place)
(require 'org-agent-proposals)
(require 'org-agent-refile)
(require 'org-agent-request)
(require 'org-agent-search)
(require 'org-agent-sweep-item)
(require 'org-agent-sweep-list)
(require 'org-agent-sweep-step)
(require 'org-agent-sweep-view)
(require 'org-agent-ui)

(autoload 'org-agent-review-start-project "org-agent-review")

(defconst org-agent-triage--most-lists 8
  "For how many lists the user's place is kept.")

(defvar org-agent-triage-last-choice nil
  "What the last key in the current list chose for one entry, or nil.
It is a choice as `org-agent-sweep-step-take' has it, with the :item too.")

;;;; The list and the entry that are shown

(defun org-agent-triage-list ()
  "Return the list in the buffer."
  (let ((sweep (or (car org-agent-sweep-list-recent) (user-error "No list is being swept"))))
    ;; A key must not act on an entry that the user has not seen.
    (when (org-agent-sweep-list-reading sweep) (user-error "The list is still being read"))
    sweep))

(defun org-agent-triage-item (&optional described)
  "Return the item that is shown.  With DESCRIBED, wait for its details."
  (let ((item (or (car (org-agent-sweep-list-ahead (org-agent-triage-list)))
                  (user-error "There is no entry left"))))
    (when described
      (while (and (org-agent-sweep-item-asking item) (not (org-agent-sweep-item-details item)))
        (accept-process-output nil 0.005))
      (unless (org-agent-sweep-item-details item) (user-error "This entry could not be read")))
    item))

(defun org-agent-triage-filing-p ()
  "Return non-nil if the entries of the current list wait for a place."
  (org-agent-sweep-list-filing (org-agent-triage-list)))

(defun org-agent-triage--take (item &rest choice)
  "Deal with ITEM by CHOICE, and show the next.
For CHOICE, see `org-agent-sweep-step-take'."
  (org-agent-sweep-step-take (org-agent-triage-list) (list item) choice)
  (setq org-agent-triage-last-choice (append choice (list :item item))))

(defun org-agent-triage-act (action label &optional day)
  "Have the skills do ACTION to the entry, perhaps with a DAY.  LABEL names it."
  (org-agent-triage--take (org-agent-triage-item) :action action :label label :day day))

;;;; Places

(defun org-agent-triage--suggestion (item)
  "Return the skills' suggestion of places for ITEM, once every step is applied."
  (org-agent-sweep-list-wait)
  (if (org-agent-triage-filing-p)
      (org-agent-sweep-item-details item)
    (org-agent-refile-ask-now "suggest" (org-agent-triage--target item) :memo)))

(defun org-agent-triage--target (item)
  "Return the target that names ITEM now, once every step is applied."
  (org-agent-sweep-list-wait)
  (let ((update (org-agent-link-wait (apply-partially #'org-agent-sweep-item-locate (list item))))
        (target (org-agent-sweep-item-target item)))
    (or (funcall update item target) target)))

(defun org-agent-triage--no-places (item)
  "Return the targets of the entries that ITEM cannot be filed in or below."
  (let ((sweep (org-agent-triage-list)))
    (mapcar #'org-agent-sweep-item-target
            (if (eq (org-agent-sweep-list-filing sweep) 'inbox)
                (append (org-agent-sweep-list-ahead sweep) (org-agent-sweep-list-passed sweep))
              (list item)))))

(defun org-agent-triage--file (item place &optional suggestion)
  "File ITEM at PLACE, and learn from it, as that was or was not in SUGGESTION.
PLACE may be a new heading, as `org-agent-place-read' gives one."
  (let* ((new (plist-get place :new))
         (parent (plist-get place :under))
         (place (if new (list :file (plist-get parent :file)
                              :olp (append (plist-get parent :olp) (list new)))
                  place))
         (refile (list :op "refile" :to (org-agent-refile-target place))))
    (org-agent-triage--take
     item :label (concat "refile to " (org-agent-position-label place))
     :place place :suggestion suggestion
     :edits (append (if new
                        `((:op "insert" :title ,new :as "project"
                               :target ,(org-agent-refile-target parent))
                          (:op "refile" :to (:new "project")))
                      (list refile))
                    (org-agent-sweep-item-dates item)))
    ;; The rest go to the same place, but with no second heading and none of its dates.
    (plist-put org-agent-triage-last-choice :edits (list refile))
    ;; The entries that follow may well belong under a new heading too.
    (when new (org-agent-sweep-list-forget-details (org-agent-triage-list)))))

(defun org-agent-triage-choose (number)
  "Make the fix with this NUMBER or, in an inbox, file the entry at that place."
  (interactive (list (- last-command-event ?0)) org-agent-triage-mode)
  (let ((item (org-agent-triage-item)))
    (cond ((not (org-agent-triage-filing-p))
           (unless (nth (1- number) (org-agent-sweep-item-fixes item))
             (user-error "There is no fix %d" number))
           (org-agent-triage--take item :fix number :label (if (= number 1) "the likely fix"
                                                             (format "fix %d" number))))
          ((not (org-agent-sweep-item-details item))
           (user-error "This entry has not been ranked yet"))
          (t (org-agent-triage--file item (or (nth (1- number) (org-agent-sweep-item-places item))
                                              (user-error "There is no place %d" number)))))))

(defun org-agent-triage--likely (suggestion)
  "Return the targets of the places in SUGGESTION."
  (mapcar (lambda (place) (plist-get place :entry)) (plist-get suggestion :places)))

(defun org-agent-triage-place ()
  "File the entry at any place, chosen by completion with the likely ones first.
A place with a slash and a title after it makes a heading of that title there."
  (interactive nil org-agent-triage-mode)
  (let* ((item (org-agent-triage-item 'described))
         (suggestion (org-agent-triage--suggestion item)))
    (org-agent-triage--file
     item (org-agent-place-read (org-agent-triage--likely suggestion) "Place, or place/new heading"
                                (org-agent-triage--no-places item) 'new)
     suggestion)))

(defun org-agent-triage--accept-project (proposal)
  "Start the project of PROPOSAL, and go past all of its entries."
  (let* ((sweep (org-agent-triage-list))
         (members (org-agent-proposals-members proposal))
         (items (seq-filter (lambda (item)
                              (org-agent-proposals-member-p (org-agent-sweep-item-target item) members))
                            (org-agent-sweep-list-ahead sweep))))
    (when (seq-some #'org-agent-sweep-item-changes items)
      (user-error "The project would lose your changes to this entry; s applies them, and b drops them"))
    (org-agent-sweep-list-wait)
    (org-agent-sweep-step-record sweep items (org-agent-review-start-project proposal))
    (setq org-agent-triage-last-choice nil)))

(defun org-agent-triage-project ()
  "Start a new project, and file the entry under it.
If one is proposed for it and other entries, start that one with all of them."
  (interactive nil org-agent-triage-mode)
  (let ((item (org-agent-triage-item 'described)))
    (if-let* ((proposal (and (org-agent-triage-filing-p) (org-agent-sweep-item-project item))))
        (org-agent-triage--accept-project proposal)
      (org-agent-triage--own-project item))))

(defun org-agent-triage--own-project (item)
  "Ask for the title and the place of a new project, and file ITEM under it."
  (let* ((title (string-trim (read-string "New project: ")))
         (_ (when (string-empty-p title) (user-error "A project needs a title")))
         (suggestion (org-agent-triage--suggestion item))
         ;; A new project is most often the sibling of one that is like it.
         (parents (mapcar (lambda (place)
                            (list :file (plist-get place :file) :olp (butlast (plist-get place :olp))))
                          (org-agent-triage--likely suggestion))))
    (org-agent-triage--file
     item (list :new title :under (org-agent-place-read (delete-dups parents) "Start it under"
                                                        (org-agent-triage--no-places item)))
     suggestion)))

;;;; One entry

(defun org-agent-triage-done ()
  "Mark the entry done, and leave it where it is."
  (interactive nil org-agent-triage-mode)
  (org-agent-triage-act "done" "mark done"))

(defun org-agent-triage-cancel ()
  "Mark the entry cancelled, and leave it where it is."
  (interactive nil org-agent-triage-mode)
  (org-agent-triage-act "cancel" "cancel"))

(defun org-agent-triage-archive ()
  "Archive the entry."
  (interactive nil org-agent-triage-mode)
  (org-agent-triage-act "archive" "archive"))

(defun org-agent-triage-someday ()
  "Take the entry's dates away, and leave it for someday."
  (interactive nil org-agent-triage-mode)
  (org-agent-triage-act "someday" "leave for someday"))

(defun org-agent-triage-merge ()
  "Merge the entry into its duplicate, or into one like it that you choose."
  (interactive nil org-agent-triage-mode)
  (let ((item (org-agent-triage-item)))
    (if (equal (plist-get (car (plist-get (car (org-agent-sweep-item-fixes item)) :edits)) :op)
               "merge")
        (org-agent-triage-choose 1)
      (let* ((like (org-agent-request-now 'search (list :like (org-agent-triage--target item))))
             (other (org-agent-search-choose
                     "Merge it into: "
                     (or (seq-filter (lambda (position) (plist-get position :heading)) like)
                         (user-error "No entry is like this one"))))
             (into (car (org-agent-request-now 'targets (list :entries (vector other))))))
        (org-agent-triage--take
         item :label (concat "merge into " (org-agent-position-label other))
         :edits `((:op "merge" :into ,(plist-get into :target))))))))

(defun org-agent-triage-skip ()
  "Leave the entry where it is, and go on.
What you have changed in it is applied."
  (interactive nil org-agent-triage-mode)
  (org-agent-triage--take (org-agent-triage-item) :skip t :label "skip"))

(defun org-agent-triage-back ()
  "Undo the last step, and go back to its entry.
If you have made changes to the entry that is shown, drop those instead."
  (interactive nil org-agent-triage-mode)
  (let* ((sweep (org-agent-triage-list))
         (item (car (org-agent-sweep-list-ahead sweep))))
    (if (not (and item (org-agent-sweep-item-changes item)))
        (org-agent-sweep-step-back sweep)
      (setf (org-agent-sweep-item-changes item) nil)
      (message "Your changes to this entry are dropped")
      (org-agent-sweep-list-changed))))

(defun org-agent-triage-toggle-dates ()
  "Set the dates that were found when the entry is filed, or do not."
  (interactive nil org-agent-triage-mode)
  (let ((item (org-agent-triage-item 'described)))
    (unless (org-agent-sweep-item-found-dates item) (user-error "No date was found in this entry"))
    (cl-callf not (org-agent-sweep-item-toggled item))
    (org-agent-sweep-list-changed)))

(defun org-agent-triage-visit ()
  "Show the entry in another window.
After changing it, use \\<org-agent-triage-mode-map>\\[org-agent-triage-refresh] here."
  (interactive nil org-agent-triage-mode)
  (org-agent-place-visit (org-agent-triage--target (org-agent-triage-item))))

;;;; All the rest

(defun org-agent-triage--fixes-in-brief (items number)
  "Return a line for each kind of fix with this NUMBER that ITEMS have.
Fixes are of one kind if their labels start with the same word."
  (let ((labels (mapcar (lambda (item)
                          (plist-get (nth (1- number) (org-agent-sweep-item-fixes item)) :label))
                        items)))
    (mapconcat (pcase-lambda (`(,_ . ,alike))
                 (format "%5d  %s%s\n" (length alike) (car alike)
                         (if (remove (car alike) alike) ", or the like" "")))
               (seq-group-by (lambda (label) (car (split-string label))) labels) "")))

(defun org-agent-triage--take-rest (choice)
  "Deal with all that are left by CHOICE, if the user agrees.
If it is a fix, those that do not have it stay in the list."
  (org-agent-triage-item)
  (let* ((sweep (org-agent-triage-list))
         (fix (plist-get choice :fix))
         (items (or (seq-filter (lambda (item)
                                  (or (not fix) (nth (1- fix) (org-agent-sweep-item-fixes item))))
                                (org-agent-sweep-list-ahead sweep))
                    (user-error "None of the rest has that fix"))))
    (when (y-or-n-p (if fix
                        (concat (org-agent-triage--fixes-in-brief items fix) "Do this, as one plan? ")
                      (format "For all %d, as one plan: %s? " (length items) (plist-get choice :label))))
      (org-agent-sweep-step-take sweep items choice))))

(defun org-agent-triage-rest ()
  "Do to this entry and all after it what the last key did, as one plan."
  (interactive nil org-agent-triage-mode)
  (unless org-agent-triage-last-choice
    (user-error "First deal with one entry; this key does the same to the rest"))
  (org-agent-triage--take-rest
   (plist-put (copy-sequence org-agent-triage-last-choice) :suggestion nil)))

(defun org-agent-triage-fix-rest ()
  "Make the first fix of this entry and of each after it, as one plan.
Those that have none stay in the list."
  (interactive nil org-agent-triage-mode)
  (org-agent-triage--take-rest '(:fix 1 :label "the likely fix")))

(defun org-agent-triage-spread ()
  "Spread this entry and all after it over the coming weeks, as one plan.
Each gets the first working day that has room for it."
  (interactive nil org-agent-triage-mode)
  (org-agent-triage--take-rest '(:action "spread" :label "spread over the coming weeks")))

;;;; The mode

(defun org-agent-triage--read (sweep)
  "Bring SWEEP up to date.  Then, if it is the inbox, tell the skills of that.
They may propose projects for its entries, which no key waits for."
  (org-agent-sweep-list-refresh sweep)
  (when (eq (org-agent-sweep-list-filing sweep) 'inbox)
    (org-agent-sweep-list-queue
     (lambda (over)
       (org-agent-request 'perceive '(:kind "sweep" :fields (:name "inbox")) #'ignore #'ignore)
       (funcall over)))))

(defun org-agent-triage-refresh (&rest _)
  "Read the list afresh, and go on after the entries that you have skipped.
At its end, start again with those."
  (interactive nil org-agent-triage-mode)
  (org-agent-sweep-list-wait)
  (org-agent-triage--read (org-agent-triage-list)))

(defun org-agent-triage-leave ()
  "Leave the list.  In the weekly review, go on to the next step."
  (interactive nil org-agent-triage-mode)
  (if-let* ((sweep (car org-agent-sweep-list-recent))
            (next (org-agent-sweep-list-next sweep)))
      (funcall (cdr next))
    (quit-window)))

(define-derived-mode org-agent-triage-mode special-mode "Sweep"
  "Deal with the entries of a list, one key for each.

\\{org-agent-triage-mode-map}"
  :interactive nil
  (setq-local revert-buffer-function #'org-agent-triage-refresh
              word-wrap t)
  (apply #'org-agent-ui-offer-keys
         `(,@(if (org-agent-sweep-list-filing (car org-agent-sweep-list-recent))
                 '("1-5" "file" "w" "other" "p" "project")
               '("1-5" "fix" "RET" "visit"))
           "s" "skip" "d" "done" "$" "archive" "b" "back" "?" "keys")))

(defun org-agent-triage--may-exit-p ()
  "Return non-nil if every key has been applied, or the user does without the rest."
  (or (zerop (org-agent-sweep-list-pending))
      (yes-or-no-p (format "Of your keys in the sweep, %d are not applied yet; exit anyway? "
                           (org-agent-sweep-list-pending)))))

(defun org-agent-triage-open (sweep)
  "Show the list SWEEP in the buffer, in place of any other with its title."
  (org-agent-link-require-kernel)
  (unless (eq sweep (car org-agent-sweep-list-recent)) (setq org-agent-triage-last-choice nil))
  (setq org-agent-sweep-list-recent
        (seq-take (cons sweep (cl-remove (org-agent-sweep-list-title sweep) org-agent-sweep-list-recent
                                         :key #'org-agent-sweep-list-title :test #'equal))
                  org-agent-triage--most-lists))
  (add-hook 'org-agent-sweep-list-changed-hook #'org-agent-sweep-view-draw)
  (add-hook 'org-agent-proposals-changed-hook #'org-agent-sweep-view-draw)
  (add-hook 'kill-emacs-query-functions #'org-agent-triage--may-exit-p)
  (pop-to-buffer-same-window org-agent-sweep-view-buffer)
  (org-agent-triage-mode)
  (org-agent-triage--read sweep))

(defun org-agent-triage-teardown ()
  "Forget every list.  What has not been dealt with is as it was."
  (remove-hook 'org-agent-sweep-list-changed-hook #'org-agent-sweep-view-draw)
  (remove-hook 'org-agent-proposals-changed-hook #'org-agent-sweep-view-draw)
  (remove-hook 'kill-emacs-query-functions #'org-agent-triage--may-exit-p)
  (setq org-agent-sweep-list-recent nil org-agent-sweep-list-jobs nil org-agent-triage-last-choice nil)
  (when (get-buffer org-agent-sweep-view-buffer) (kill-buffer org-agent-sweep-view-buffer)))

(org-agent-register-setup #'ignore #'org-agent-triage-teardown)

(provide 'org-agent-triage)
;;; org-agent-triage.el ends here
